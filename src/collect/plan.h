/* What to record, as data. Whatever needs an event table or a disassembler makes a plan from a
 * later layer. */
#pragma once

#include "events/planned_event.h"

/* The delay of a run that starts paused. */
#define DELAY_UNTIL_RESUMED (UINT64_MAX / 2)

/* For a command or processes. */
enum sampling {
    SAMPLE_AS_BEST,
    SAMPLE_PER_TASK,
    SAMPLE_PER_CPU, /* or fail */
};

/* What a probe asks of the sampler and the tracker. */
enum need {
    NEED_SWITCHES = 1 << 0,  /* a record of each context switch, and its stack where permitted */
    NEED_ADDRESSES = 1 << 1, /* the data address in each sample, and the mappings of data */
    NEED_STACK_AT_ONCE = 1 << 2, /* each sample is unwound and written before the next record */
    NEED_STEADY_RATE = 1 << 3,   /* the rate and the stack copy are never lowered to keep up */
    NEED_THREAD_EVENTS = 1 << 4, /* a command or process is never sampled per CPU */
    /* The heap library's own work is left out of the samples. It needs NEED_STACK_AT_ONCE too. */
    NEED_OWN_WORK_APART = 1 << 10,
};

struct planned_probe {
    const struct probe_type *type;
    const void *settings;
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
    bool keeps_pace; /* the rate and the stack copy stay, even if samples are lost */
    size_t readers;  /* threads that walk stacks; 0 for as many as the machine needs */

    VEC(struct planned_probe) probes; /* see plan_add_probe */
    unsigned needs;                   /* of all probes together */

    uint64_t delay_ns;
    uint64_t duration_ns;   /* 0 for no limit */
    bool terminate_command; /* when sampling stops */
    bool hold_files;        /* for resolving straight afterwards */
    bool is_in_parts;       /* recorder_restart will be called */
    bool keep_stacks;
    bool ignores_runtimes;
    bool hides_arguments; /* of the command, wherever the target is described */
    bool leaves_only;     /* copy no user stacks, which keeps a high rate affordable */
    bool is_frugal;       /* see tracker_options */
    size_t remembered;    /* see writer_new */
};

static inline bool plan_is_per_cpu(const struct plan *plan) {
    return plan->target == TARGET_SYSTEM || plan->target == TARGET_CGROUP;
}

/* Whether other threads may unwind the samples. */
static inline bool plan_can_have_readers(const struct plan *plan) {
    return !(plan->needs & NEED_STACK_AT_ONCE) && !plan->keep_stacks && !plan->leaves_only;
}
