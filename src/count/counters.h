/* The open counters of a `stat`: events that take no samples. */
#pragma once

#include "collect/target/cpu_target.h"

/* Sums over all threads and CPUs. */
struct count {
    uint64_t value;
    uint64_t enabled_ns, running_ns; /* they differ where the event shared its counter */
};

typedef VEC(struct count) count_vec;

struct open_counter {
    int fd;
    uint32_t cpu;
    size_t event;
    uint32_t tid; /* not valid for whole CPUs */
};

struct counters {
    const planned_event_vec *events; /* checked */
    struct cpu_target target;
    u32_vec cpus;
    VEC(struct open_counter) open;
};

/* Opens the counters of a plan that is per CPU. Close them even if this fails. */
ERROR_RESULT struct error *counters_open(struct counters *counters, const struct plan *plan);
/* Covers the threads and processes that it starts from now on, too. With `at_exec` they start at
 * its next exec, and else at counters_enable. The error's errno_value is ESRCH if it has gone. */
ERROR_RESULT struct error *counters_watch(struct counters *counters, uint32_t tid, bool at_exec);
void counters_enable(const struct counters *counters, bool enable);
/* One for each event, since the start. The caller frees them. */
count_vec counters_read(const struct counters *counters);
/* Likewise, for one thread with those that it has started, or for one CPU. */
count_vec counters_read_thread(const struct counters *counters, uint32_t tid);
count_vec counters_read_cpu(const struct counters *counters, uint32_t cpu);
void counters_close(struct counters *counters);
