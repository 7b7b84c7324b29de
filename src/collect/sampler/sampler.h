/* The open events of a recording. Each watched thread has, on each CPU, one event for each planned
 * one, and a task event that reports forks, names and mappings and counts the CPU time. New
 * threads and processes inherit them all. For the whole system or a cgroup, each CPU has one such
 * set. A CPU that the plan leaves out has only the task event.
 *
 * With a filter, the planned event belongs to the CPU and only the task event to the threads. The
 * timer then runs on from task to task, and is not set anew at each switch.
 *
 * On a large machine the timer can take over the task event's work; see sampler_merge. */
#pragma once

#include "base/map.h"
#include "collect/bpf/task_filter.h"
#include "collect/plan.h"
#include "collect/sampler/dither.h"
#include "collect/sampler/pace.h"
#include "collect/sampler/rings.h"
#include "collect/sampler/wake_ups.h"
#include "collect/target/cpu_target.h"
#include "events/check.h"
#include "recording/format.h"
#include "track/stream/perf_record.h"

enum {
    TASK_EVENT = EVENT_LIMIT,       /* these three stand in place of an index into `events` */
    SWITCH_EVENT = EVENT_LIMIT - 1, /* gives the stack of a thread that leaves its CPU */
    WAKE_EVENT = EVENT_LIMIT - 2,   /* tells who wakes a thread; see wake_ups.h */
    SWITCH_STACK_RATE = 5000,       /* a second; each takes 64 KB of ring and some microseconds */
    FAST_LEVEL = PACE_LEVEL_LIMIT,  /* stands in place of a level of pace; see short_tasks.h */
    SHORTEST_FAST_PERIOD = 140000,  /* in nanoseconds; each tick costs the program about 10,000 */
};

struct open_event {
    int fd, leader_fd; /* the second is mostly -1 */
    uint32_t tid, cpu;
    uint8_t event;             /* an index into `events`, or one of the three above */
    uint8_t level;             /* of pace */
    uint64_t dithered_period;  /* what the kernel was asked for; 0 unless the event is dithered */
    bool is_counted;           /* its CPU is among those sampled */
    struct perf_count earlier; /* of the events that it replaced */
};

struct sampler {
    planned_event_vec events; /* with all that they sample filled in */
    struct perf_event_attr task_attr;
    struct perf_event_attr switch_attr, wake_attr; /* zeros unless they are used */
    struct perf_event_attr fast_attr;              /* of the fast timer; likewise */
    bool is_fast_timer_closed;
    VEC(int) parked; /* descriptors by CPU, then one more; see fast_timer_park */
    struct wake_up_format wake_format;
    int switch_thinner; /* 1 + the descriptor of a rate limit for SWITCH_EVENT, or 0 */
    struct perf_features features;
    struct arena arena;
    struct cpu_target target;
    u32_vec cpus; /* those that have rings */
    struct rings rings;
    struct task_filter *filter; /* or NULL */
    u32_vec filtered_cpus;
    struct pace pace; /* it has several levels only if there is one event */
    unsigned level;   /* the one whose events are enabled */
    VEC(struct open_event) open;
    struct map by_id;        /* from the id in records to the index in `open` */
    struct map late_threads; /* by tid: those watched with WATCH_LATE */
    uint64_t rate;           /* about how many samples a busy CPU gives each second */
    uint64_t frequency;      /* lower than the plan's if the kernel allows no more */
    uint64_t rate_limit;     /* the kernel's, for one event */
    struct dither dither;
    struct map stated_periods; /* for counter_elapsed_period */
    /* How many events a new thread inherits: in all but the spare levels, and in those. */
    size_t inherited, inherited_spares;
    bool timer_reports_tasks, is_merged; /* see sampler_merge */
    uint64_t timer_lag_ns; /* the CPU time before that which the timer did not count */
};

/* Chooses the events and sets up the rings. Nothing is watched yet. Close it even if this fails. */
ERROR_RESULT struct error *sampler_open(struct sampler *sampler, const struct plan *plan);
void sampler_close(struct sampler *sampler);

enum watch_start {
    WATCH_NOW,            /* task records flow at once; samples wait for sampler_enable */
    WATCH_LATE,           /* likewise, for a thread that may have inherited some events already */
    WATCH_AT_EXEC,        /* likewise, from the thread's next exec */
    WATCH_SAMPLE_AT_EXEC, /* samples too */
};

/* The error's errno_value is ESRCH if the thread has gone. */
ERROR_RESULT struct error *sampler_watch(struct sampler *sampler, uint32_t tid,
                                         enum watch_start start);
/* For a plan that is per CPU. Replaces the events that the CPU had, if any. The error's errno_value
 * is ENODEV if the CPU is offline. */
ERROR_RESULT struct error *sampler_watch_cpu(struct sampler *sampler, uint32_t cpu, bool enable);
void sampler_enable(struct sampler *sampler, bool enable);
/* For a sampler that is enabled. Enables the events of that level, and disables all others. */
void sampler_set_level(struct sampler *sampler, unsigned level);
/* Closes the events of all levels of pace but the first. None of them may be enabled. */
void sampler_close_spare_levels(struct sampler *sampler);
/* It may not be enabled. */
void sampler_close_fast_timer(struct sampler *sampler);
/* Whether sampler_merge may be called: the timer is the only other event that threads inherit, and
 * it too reports forks, names and mappings. */
bool sampler_can_merge(const struct sampler *sampler);
/* Closes the task events, which halves what a new thread has to copy. From then on the timer's own
 * reports count, and so it stays enabled even in a pause. The sampler must be enabled, and the
 * rings must have been drained since it last was not. */
void sampler_merge(struct sampler *sampler);
void sampler_enable_switch_stacks(struct sampler *sampler, bool enable);

/* Whether this user may sample context switches, and see the kernel's names in their stacks. */
bool sampler_can_have_switch_stacks(void);

/* A late thread may report twice: through its own events, and through those that it inherited. */
static inline bool sampler_is_duplicate(const struct sampler *sampler,
                                        const struct open_event *source, uint32_t tid) {
    return source->tid != tid && map_find(&sampler->late_threads, tid);
}

static inline bool sampler_has_fast_timer(const struct sampler *sampler) {
    return sampler->fast_attr.sample_period && !sampler->is_fast_timer_closed;
}

/* Whether it asks less of the kernel than at the first level of pace. */
static inline bool sampler_is_held_back(const struct sampler *sampler) {
    return sampler->level && sampler->level != FAST_LEVEL;
}

/* How the samples of a planned event are laid out. */
static inline struct perf_event_attr *sampler_attr(struct sampler *sampler,
                                                   const struct open_event *open) {
    return open->level == FAST_LEVEL ? &sampler->fast_attr
                                     : &sampler->events.items[open->event].attr;
}

static inline bool sampler_has_switch_stacks(const struct sampler *sampler) {
    return sampler->switch_attr.sample_period;
}

/* Whether the kernel keeps them to SWITCH_STACK_RATE. */
static inline bool sampler_thins_switch_stacks(const struct sampler *sampler) {
    return sampler->switch_thinner;
}

static inline bool sampler_has_wake_ups(const struct sampler *sampler) {
    return sampler->wake_attr.sample_period;
}

/* Whether its samples are for probes alone. */
static inline bool event_is_of_scheduler(const struct open_event *open) {
    return open->event == SWITCH_EVENT || open->event == WAKE_EVENT;
}

/* What each sample of the event stands for if it is the timer, and otherwise 0. */
uint64_t sampler_timer_period(const struct sampler *sampler, size_t event);
/* The weight of a sample, or 0 if it is one too many (see dither.h). Call it once for each, in
 * order. */
uint64_t sampler_weigh(struct sampler *sampler, const struct open_event *source,
                       const struct perf_sample *sample);
/* NULL for an id that is not ours. */
const struct open_event *sampler_find(const struct sampler *sampler, uint64_t id);
struct event_info sampler_event_info(const struct sampler *sampler, size_t index);
/* The sum over all threads and CPUs. */
struct perf_count sampler_count(const struct sampler *sampler, size_t event);
/* How many periods the event's lost samples stood for. */
uint64_t sampler_lost_periods(const struct sampler *sampler, size_t event);
/* The part of the watched time that was spent on CPUs where the event exists. */
double sampler_part_with_event(const struct sampler *sampler, size_t index);
