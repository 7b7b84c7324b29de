/* The locks that were waited for, who waited, and what their holders did meanwhile.
 *
 * Whoever releases a lock that has waiters wakes one of them. So up to each wake-up, the lock was
 * held by the thread that made it, and all who waited then were waiting for that thread. */
#pragma once

#include "analysis/waits/time_use.h"

struct lock_waiter {
    struct wait_row place; /* of its heaviest stack; `wait_ns` and `count` are the function's */
    const char *name;      /* the function that took the lock */
};

struct lock_holder {
    /* The innermost of the program's functions that goes with holding the lock: a helper that is
     * also called without it gives way to its caller. */
    const char *name, *file;
    uint32_t line;
    double wait_ns; /* the waiting that it caused */

    /* Of the heaviest stack in the state that has most of that time. */
    const char *doing; /* the innermost function or the call, if that is another; or "" */
    const char *state; /* see time_part_state */
    uint32_t stack;
    uint32_t lane; /* or NO_LANE */
};

struct lock_row {
    const char *name;
    const char *site; /* where its block of the heap was allocated, or "" */
    bool is_of_runtime;
    size_t instances; /* locks of that name */
    uint64_t wait_ns, estimated_ns, count;
    double share; /* of the threads' time that was neither idle nor asleep */
    size_t threads;
    const struct past_wait *longest; /* or NULL */
    uint64_t max_ns;                 /* of that, within the selection */
    uint64_t handover_ns; /* after the release, while the woken thread waited for a CPU */
    double inferred_ns;   /* whose holder is a guess */
    /* The share of the elapsed time that the run would save without these waits, or NAN. */
    double gain;
    VEC(struct lock_waiter) waiters; /* longest first */
    VEC(struct lock_holder) holders; /* likewise */
};

struct locks {
    VEC(struct lock_row) rows; /* longest first */
    struct arena arena;
};

/* Only the first `detailed` rows get holders. */
void locks_find(const struct waits_found *waits, size_t detailed, struct locks *locks);
void locks_free(struct locks *locks);

/* Whether enough of its holders were guessed to say so. */
static inline bool lock_holders_are_inferred(const struct lock_row *row) {
    return row->inferred_ns > (double)row->wait_ns / 4;
}
