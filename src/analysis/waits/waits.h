/* Where threads wait, and for what. */
#pragma once

#include "analysis/waits/purposes.h"
#include "profile/selection.h"

#define NO_FUNCTION UINT32_MAX
#define STACK_NOT_SEEN_NAME "[stack not seen]"

enum wait_kind {
    WAIT_LOCK,
    WAIT_IO,
    WAIT_SLEEP,
    WAIT_PREEMPTED,
    WAIT_OTHER,
    WAIT_KINDS,
};

extern const char *const wait_kind_names[WAIT_KINDS];

enum {
    WAIT_CALLERS = 5
};

/* The waits of one kind in one function. Strings last as long as the profile. */
struct wait_row {
    const char *name, *module; /* the innermost function that is the program's own */
    uint32_t function;         /* or NO_FUNCTION */
    enum wait_cause cause;
    enum wait_kind kind;
    enum wait_purpose purpose;
    bool is_idle; /* it waits to be given work, or for others to finish theirs */
    uint64_t wait_ns, estimated_ns, count;
    /* Of single waits, if the recording has them; summed ones count as their mean. */
    uint64_t p50_ns, p99_ns, max_ns;
    size_t threads, locks;
    uint32_t number; /* in the order in which the rows were met */

    /* Of the stack that waited longest. */
    uint64_t heaviest_ns;
    const char *file;
    uint32_t line;
    const char *call;     /* what it called in the runtime, or "" */
    const char *lock;     /* or "" */
    bool is_lock_a_class; /* `lock` stands for many that cannot be told apart */
    const char *taker;    /* the function that asked for the lock: `name`, or a caller of it */
    bool is_estimated;    /* the stack is that of waits like it */
    const char *callers[WAIT_CALLERS]; /* innermost first; the rest are NULL */
};

struct wait_stack {
    struct wait_row row; /* its own description, and its own time */
    uint32_t in_row;     /* that row's `number` */
    uint32_t stack;
    const struct lock_info *lock; /* or NULL */
};

/* A thread's wall time, or that of them all. */
struct wall_split {
    uint32_t thread;
    uint64_t wall_ns, running_ns, idle_ns, lost_ns;
    uint64_t kind_ns[WAIT_KINDS]; /* without what is idle */
};

struct concurrency {
    bool is_known; /* it is for whole recordings, so not under a filter */
    double mean_running;
    size_t most_running;
    /* Of the run: exactly one thread could run, or none. */
    double serial_share, stalled_share;
    uint64_t wake_delay_ns;
};

struct waits_found {
    const struct selection *selection; /* borrowed */
    struct history *history;
    VEC(struct wait_row) rows; /* longest first, but the idle after all others */
    struct wall_split total;
    VEC(struct wall_split) threads; /* those held up longest first */
    struct concurrency concurrency;
    VEC(struct wait_stack) stacks;
    struct map stack_numbers; /* from the profile's stack to its place in `stacks` */
};

bool profile_has_waits(const struct profile *profile);
bool profile_has_spans(const struct profile *profile, enum span_kind kind);

static inline bool profile_has_single_waits(const struct profile *profile) {
    return profile_has_spans(profile, SPAN_WAIT) || profile_has_spans(profile, SPAN_SHORT_WAITS);
}

/* The kind, but "barrier" or "join" where that says more. */
const char *wait_row_kind_name(const struct wait_row *row);
/* Applies the selection's filters, whatever its event. */
void waits_find(const struct selection *selection, struct waits_found *found);
void waits_found_free(struct waits_found *found);

/* NULL unless a selected wait has that stack. */
static inline const struct wait_stack *waits_stack(const struct waits_found *found,
                                                   uint32_t stack) {
    const struct map_entry *entry = map_find(&found->stack_numbers, stack);
    return entry ? &found->stacks.items[entry->value] : NULL;
}

static inline uint64_t wall_split_held_up(const struct wall_split *split) {
    uint64_t ns = 0;
    for (size_t kind = 0; kind < WAIT_KINDS; kind++)
        ns += split->kind_ns[kind];
    return ns;
}

/* Whether enough of its time was placed by estimate to say so. */
static inline bool wait_row_is_estimate(const struct wait_row *row) {
    return row->estimated_ns > row->wait_ns / 20;
}

static inline bool wake_delay_is_notable(const struct waits_found *found) {
    return found->concurrency.wake_delay_ns >= found->total.wall_ns / 1000;
}

/* For a recording without waits, whose program was blocked for most of the run: that share of the
 * run. Otherwise 0, as also where the recording cannot tell that from waiting for a CPU. */
double profile_unseen_waiting(const struct profile *profile);
