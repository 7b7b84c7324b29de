/* What each thread did when, over the whole of each recording and whatever the filter: its waits,
 * who ended them, and its samples of CPU time. Recordings of release 0.1.0 have no single waits. */
#pragma once

#include "analysis/waits/stacks.h"

#define NO_LANE UINT32_MAX

struct past_wait {
    uint64_t from, to;
    uint64_t woken;               /* `to` unless the kernel told; after it, it waited for a CPU */
    const struct wait_row *row;   /* of its stack, without amounts */
    const struct lock_info *lock; /* or NULL */
    uint32_t lane, thread, stack;
    uint32_t waker; /* a lane, or NO_LANE */
    enum waker_basis basis;
    bool is_summed; /* it lies among short waits, whose sums have its time too */
};

/* A sample of CPU time, or a sum of short waits. */
struct past_sample {
    uint64_t time, ns;
    uint32_t stack;
};
typedef VEC(struct past_sample) past_sample_vec;

struct short_waits {
    uint64_t from, to;
    uint32_t waker; /* of most of them, or NO_LANE */
};

/* A thread through all its names and programs. Its lists are in order, and do not overlap. */
struct past_thread {
    uint32_t input;
    uint32_t thread; /* as it was last known */
    struct time_range life;
    VEC(struct past_wait) waits;
    past_sample_vec samples;
    VEC(struct short_waits) storms;
    past_sample_vec sums; /* of the waits in its storms */
};

struct history {
    const struct profile *profile;
    struct wait_reader reader;
    VEC(struct past_thread) lanes;
    uint32_t *lane_of_thread;
    struct map rows, places; /* by stack */
    bool *is_helper;         /* by function, once it is needed; see history_place */
    bool has_waits, samples_kernel;
    bool is_traced; /* the kernel told of wake-ups in every input */
};

__attribute__((returns_nonnull)) struct history *history_new(const struct selection *selection);
void history_free(struct history *history);
/* What wait_row_of_stack gives, with the purpose that the ends of the waits show. It lasts as long
 * as the history. `lock` counts only the first time. */
struct wait_row *history_row(struct history *history, uint32_t stack, const struct lock_info *lock);

/* Likewise, but a helper that was inlined into several functions gives way to the one it is in. */
const struct wait_row *history_place(struct history *history, uint32_t stack);

/* For qsort: ascending, by the uint64_t with which each item begins. */
static inline int compare_u64(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The index of the lane's first wait that ends after `time`. */
static inline size_t lane_wait_after(const struct past_thread *lane, uint64_t time) {
    return vec_upper_bound(&lane->waits, to, time);
}

static inline struct time_range wait_range(const struct past_wait *wait) {
    return (struct time_range){wait->from, wait->to};
}

static inline bool wait_is_blocked(const struct past_wait *wait) {
    return wait->row->kind != WAIT_PREEMPTED;
}

/* Whether its thread and its stack pass the filter, and some of it lies within the time. */
bool wait_is_selected(const struct selection *selection, const struct past_wait *wait);
