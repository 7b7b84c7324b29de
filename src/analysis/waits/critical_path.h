/* The chain of work and waits that decided how long a run took. It is followed back from the end:
 * along a thread until it waited for another, and on in that one from the moment of the wake-up. A
 * wait that no followed thread ended, such as a sleep, is on the path itself. A thread that
 * spins is taken to wait for the one that was last still working. */
#pragma once

#include "analysis/waits/time_use.h"

struct path_row {
    struct wait_row place; /* of its heaviest stack */
    uint32_t lane;         /* likewise, or NO_LANE */
    const char *state;     /* that has most of its time; see time_part_state */
    double ns, state_ns[PART_STATES];
    double cpu_ns; /* all that was sampled of the function, on the path or not */
    struct time_range bounds;
};

struct path_thread {
    uint32_t lane;
    uint64_t ns;
};

struct critical_path {
    VEC(struct path_row) rows;       /* longest first */
    VEC(struct path_thread) threads; /* likewise */
    uint64_t elapsed_ns;
    bool has_natural_end; /* it is that of a command, which ran to its end */
    double state_ns[PART_STATES];
    uint64_t handovers, guessed_handovers;
    /* On the path for want of knowing better: in waits that some thread may have ended, and among
     * short waits that were summed. */
    uint64_t unfollowed_ns, summed_ns;

    struct wait_row hottest; /* by CPU time, if `cpu_ns` */
    double cpu_ns, hottest_cpu_ns, hottest_path_ns;
};

/* Within the selection's time, and back from a thread that passes its filter. Of several inputs, it
 * is the path of the longest. */
void critical_path_find(struct history *history, const struct selection *selection,
                        struct critical_path *path);
void critical_path_free(struct critical_path *path);

static inline bool recording_ends_with_command(const struct recording *recording) {
    return recording->run.target_kind == TARGET_COMMAND && recording->complete &&
           recording->end.cause == END_EXITED;
}

/* The lane in which the path ends, or NO_LANE. */
uint32_t critical_path_last_lane(const struct history *history, const struct selection *selection);
