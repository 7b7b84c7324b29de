/* Follows each thread between running, preempted and blocked, and books all of its wall time.
 * Times are on the samples' clock. */
#pragma once

#include "probes/waits/sums.h"

enum thread_state {
    THREAD_RUNNING,
    THREAD_PREEMPTED, /* or new, and yet to run */
    THREAD_BLOCKED,   /* until it runs again, which is some time after it was woken */
    THREAD_GONE,
};

struct ledger_thread {
    struct wait_sums sums;
    enum thread_state state;
    bool is_assumed;       /* the state is from /proc, and the next record may correct it */
    bool has_lost_records; /* records may have been lost since the state began */
    uint64_t began;        /* its present state */
    uint64_t booked_until; /* its time up to here is accounted for */
    uint64_t switches;     /* changes of state so far */
    uint16_t cpu;

    bool is_counted; /* this wait is in `wait-count` already */
    bool has_site;
    struct wait_site site; /* of this wait, or of the one that is about to begin */
    struct wait_poll poll; /* that found the site */
    uint64_t last_blocked_ns;
    uint32_t last_sampled; /* the stack of its latest sample of CPU time, or 0 */
    int64_t unsampled_ns;  /* running time less that of its samples */

    /* For the poller. */
    uint64_t preempted_ns;         /* in all */
    uint64_t delay_read_at_switch; /* `switches` when its run delay was last read from schedstat */
    int64_t delay_explained_ns;    /* that delay less `preempted_ns`, as far as it is booked */
    bool is_forbidden;             /* the rules for ptrace hide its stack */
};

/* Start with `output`, `polls_only` and `sample_period`. */
struct wait_ledger {
    struct wait_output output;
    bool polls_only; /* the kernel gives no stacks at switches */
    uint64_t sample_period;
    struct map threads; /* by tid */
    bool is_booking;    /* false before the start and in pauses */
    uint64_t epoch;     /* time 0 of the recording */
    size_t in_state[THREAD_GONE + 1];
    uint64_t counted_until;
    struct wait_totals totals;
};

static inline struct ledger_thread *ledger_find(const struct wait_ledger *ledger, uint32_t tid) {
    return map_pointer(&ledger->threads, tid);
}

/* Takes the place of any thread with that tid. */
struct ledger_thread *ledger_add(struct wait_ledger *ledger, uint32_t pid, uint32_t tid,
                                 enum thread_state state, uint64_t time);
/* Books what the thread did until `time`. THREAD_GONE frees it. */
void ledger_change(struct wait_ledger *ledger, struct ledger_thread *thread,
                   enum thread_state state, uint64_t time);
/* Likewise, for a record of the kernel, which may contradict what was believed. */
void ledger_switch(struct wait_ledger *ledger, struct ledger_thread *thread,
                   enum thread_state state, uint64_t time);
/* A sample of CPU time, which is a part of wall time too. */
void ledger_sample(struct wait_ledger *ledger, uint32_t tid, uint64_t time, struct sample sample);
/* Writes what has gathered, and pieces of long waits; with `is_last`, all up to `now`. */
void ledger_settle(struct wait_ledger *ledger, uint64_t now, bool is_last);
/* After a last settling, for a writer that is restarted. */
void ledger_restart(struct wait_ledger *ledger);
void ledger_free(struct wait_ledger *ledger);
