/* Follows each thread between running, preempted and blocked, and books all of its wall time.
 * Times are on the samples' clock. */
#pragma once

#include "probes/waits/owners.h"
#include "probes/waits/stretches.h"

enum thread_state {
    THREAD_RUNNING,
    THREAD_PREEMPTED, /* or new, and yet to run */
    THREAD_BLOCKED,   /* until it runs again, which is some time after it was woken */
    THREAD_GONE,
};

/* Sets a thread's running time by the records against the kernel's own clock of its CPU time. */
struct cpu_clock {
    uint64_t ran_ns;    /* by the records */
    uint64_t returns;   /* to a CPU */
    uint64_t origin_ns; /* the kernel's clock, when those two were 0 */
    uint64_t given_ns;  /* what was moved from its waits to its running */
    uint64_t switch_ns; /* how much more the kernel counts for each return, if `is_read` */
    bool is_read;
};

struct ledger_thread {
    uint32_t pid, tid;
    struct stretches stretches;
    enum thread_state state;
    bool is_assumed;       /* the state is from /proc, and the next record may correct it */
    bool has_lost_records; /* records may have been lost since the state began */
    bool is_execing;       /* it is about to be added again */
    uint64_t began;        /* its present state */
    uint64_t booked_until; /* its time up to here is accounted for */
    uint64_t switches;     /* changes of state so far */
    uint16_t cpu;
    struct cpu_clock clock;

    /* Of this wait, or of the one that is about to begin. */
    bool is_counted;     /* it is in `wait-count` already */
    uint64_t span_began; /* later than `began` if a pause or a checkpoint cut it; 0 until booked */
    bool has_site;
    struct wait_site site;
    struct wait_poll poll;  /* that found the site */
    uint32_t watched_mutex; /* its label among the ledger's owners, or 0 */
    struct waker waker;
    uint32_t waker_tid;
    uint64_t woken_at; /* if the kernel told */

    uint64_t last_blocked_ns;
    uint32_t last_sampled; /* the stack of its latest sample of CPU time, or 0 */
    uint64_t last_sampled_at;
    uint64_t last_tick;   /* of its timer, whether or not the sample was kept */
    uint64_t spare_reach; /* what its samples could have stood for, and did not need to */

    /* For the poller. */
    uint64_t preempted_ns;      /* in all */
    uint64_t read_at_switch;    /* `switches` when its schedstat was last read */
    uint64_t read_at;           /* and the time */
    int64_t delay_explained_ns; /* its run delay less `preempted_ns`, as far as it is booked */
    bool is_woken;              /* and waits only for a CPU, so /proc tells nothing */
    bool is_forbidden;          /* the rules for ptrace hide its stack */
};

/* Start with `output` and the four after it. */
struct wait_ledger {
    struct wait_output output;
    bool polls_only; /* the kernel gives no stacks at switches */
    bool samples_kernel, traces_wake_ups;
    uint64_t sample_period;
    struct map threads;  /* by tid */
    struct map departed; /* by tid: threads that have just ended, and may still wake others */
    uint32_t last_exit_pid;
    uint64_t last_exit_time;
    DICT(struct siblings) siblings; /* by the process, and the thread that started them */
    struct mutex_owners owners;
    u32_vec preempted_on; /* by CPU: the tid that last lost it, or 0 */
    uint64_t switch_ns;   /* as in struct cpu_clock, of the thread that was last read */
    bool is_booking;      /* false before the start and in pauses */
    uint64_t epoch;       /* time 0 of the recording */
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
/* Likewise for a new thread, whose first wait its parent ends. */
void ledger_fork(struct wait_ledger *ledger, const struct task_event *task, uint64_t time);
/* Books what the thread did until `time`. THREAD_GONE frees it. */
void ledger_change(struct wait_ledger *ledger, struct ledger_thread *thread,
                   enum thread_state state, uint64_t time);
/* Likewise, for a record of the kernel, which may contradict what was believed. */
void ledger_switch(struct wait_ledger *ledger, struct ledger_thread *thread,
                   enum thread_state state, uint64_t time);
/* Where the thread waits, or is about to. */
void ledger_sight(struct wait_ledger *ledger, struct ledger_thread *thread,
                  const struct sighting *sighting, struct wait_site site);
/* Who ends the thread's wait: a tid that need not be followed, or 0. */
void ledger_set_waker(struct wait_ledger *ledger, struct ledger_thread *thread, uint32_t tid,
                      enum waker_basis basis, uint64_t time);
/* Looks who owns the mutexes that are waited for. */
void ledger_read_owners(struct wait_ledger *ledger);
/* A sample of CPU time, which gives running time its stack. */
void ledger_sample(struct wait_ledger *ledger, uint32_t tid, uint64_t time, uint32_t stack);
/* `ns` is the kernel's clock of the thread's CPU time, read before the last records were taken. */
void ledger_set_cpu_clock(struct wait_ledger *ledger, struct ledger_thread *thread, uint64_t ns);
/* Writes what has gathered, and pieces of long waits; with `is_last`, all up to `now`. */
void ledger_settle(struct wait_ledger *ledger, uint64_t now, bool is_last);
/* After a last settling, for a writer that is restarted. */
void ledger_restart(struct wait_ledger *ledger);
void ledger_free(struct wait_ledger *ledger);
