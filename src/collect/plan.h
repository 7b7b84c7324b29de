/* What to record, as data. Whatever needs an event table or a disassembler makes a plan from a
 * later layer. */
#pragma once

#include "events/planned_event.h"
#include "track/access_site.h"

/* The delay of a run that starts paused. */
#define DELAY_UNTIL_RESUMED (UINT64_MAX / 2)

/* For a command or processes. */
enum sampling {
    SAMPLE_AS_BEST,
    SAMPLE_PER_TASK,
    SAMPLE_PER_CPU, /* or fail */
};

struct plan {
    enum target_kind target;
    char *const *command; /* or NULL; unless it is the target, it only bounds the run */
    u32_vec pids;         /* TARGET_PROCESSES */
    u32_vec tids;         /* when counting, threads in place of `pids` */
    const char *cgroup;   /* TARGET_CGROUP */
    u32_vec cpus;         /* those to sample; none means all */

    planned_event_vec events; /* none means the default: see events_choose */
    struct arena arena;       /* holds what the events point to */
    uint64_t frequency;
    uint64_t period; /* if not 0, it takes the place of the frequency */
    enum sampling sampling;
    bool keeps_pace;           /* the rate and the stack copy stay, even if samples are lost */
    size_t readers;            /* threads that walk stacks; 0 for as many as the machine needs */
    const char *why_estimated; /* the processor samples addresses, but wrongly; or NULL */
    site_decoder *decode_site; /* for events with addresses; or NULL */

    uint64_t delay_ns;
    uint64_t duration_ns;   /* 0 for no limit */
    bool terminate_command; /* when sampling stops */
    bool hold_files;        /* for resolving straight afterwards */
    bool follows_waits;     /* the first event must be the timer */
    bool follows_heap;
    bool keep_stacks;
    bool hides_arguments; /* of the command, wherever the target is described */
    bool leaves_only;     /* copy no user stacks, which keeps a high rate affordable */
    bool is_frugal;       /* see tracker_options */
    size_t remembered;    /* see writer_new */
};

static inline bool plan_is_per_cpu(const struct plan *plan) {
    return plan->target == TARGET_SYSTEM || plan->target == TARGET_CGROUP;
}

/* The others need each sample's stack at once, or have none to walk. */
static inline bool plan_can_have_readers(const struct plan *plan) {
    return !plan->follows_waits && !plan->follows_heap && !plan->keep_stacks && !plan->leaves_only;
}
