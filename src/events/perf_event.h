/* The perf_event_open system call, and which of its features this kernel has. */
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* Whom an event watches. */
struct perf_scope {
    int pid;        /* a thread, 0 for ourselves, or -1 for all */
    int cpu;        /* or -1 for all */
    bool is_cgroup; /* `pid` is a descriptor of the cgroup's folder */
};

/* A descriptor that closes on exec, or -1 with errno. */
int perf_event_open(const struct perf_event_attr *attr, struct perf_scope scope);
/* Likewise, but unless `leader_config` is 0, in a group behind that event of the same unit, which
 * only counts. `*leader_fd` is its descriptor, which must stay open as long, or else -1. */
int perf_event_open_led(const struct perf_event_attr *attr, struct perf_scope scope,
                        uint64_t leader_config, int *leader_fd);
/* 0 if the event can be opened on ourselves, or else errno. */
int perf_event_try(const struct perf_event_attr *attr);
/* The plainest event there is: the timer, on user code, not yet enabled. */
struct perf_event_attr perf_event_timer(void);
/* Whether something, such as seccomp, answers in the kernel's place. */
bool perf_event_is_intercepted(void);

enum perf_feature {
    FEATURE_BUILD_ID,
    FEATURE_LOST_COUNT,
    FEATURE_CLOCK,
    FEATURE_EXEC_FLAG,
    FEATURE_INODES,
    FEATURE_USER_STACKS,
    FEATURE_KERNEL_CODE,
    FEATURE_COUNT,
};

struct perf_features {
    bool has[FEATURE_COUNT];
};

/* Call it only where the timer can be opened. */
struct perf_features perf_features_probe(void);
/* Turns the feature on in `attr`, if the kernel has it. */
void perf_feature_use(const struct perf_features *features, enum perf_feature feature,
                      struct perf_event_attr *attr);

struct perf_feature_info {
    const char *name, *since; /* the kernel version that brought it */
    const char *loss;         /* what a profile suffers without it, or NULL for nothing much */
};

const struct perf_feature_info *perf_feature_info(enum perf_feature feature);

/* What read() gives for an event opened with PERF_COUNT_FORMAT. */
#define PERF_COUNT_FORMAT                                                                          \
    (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID)

struct perf_count {
    uint64_t value, enabled_ns, running_ns, id;
    uint64_t lost; /* only with FEATURE_LOST_COUNT */
};

/* Zeros if it cannot be read. */
struct perf_count perf_event_read(int fd);

/* For a counter on one CPU, whose thread spent `cpu_ns` there by another clock: the time for which
 * it was wanted. The kernel's own figure includes the thread's time on all other CPUs. */
static inline uint64_t counter_time_wanted(uint64_t cpu_ns, uint64_t running_ns) {
    const uint64_t disagreement = cpu_ns / 100; /* between two events on one thread */
    return running_ns < cpu_ns - disagreement ? cpu_ns : running_ns;
}
