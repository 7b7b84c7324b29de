/* One run of `stat`: launches or attaches, and counts until the target ends, the time is up or a
 * signal says so. It leaves Scorch as it found it, so that the next run's command starts alike. */
#pragma once

#include "count/counters.h"

struct count_result {
    count_vec counts; /* the caller frees them */
    uint64_t elapsed_ns;
    bool has_cpu_times; /* by the kernel's accounts, apart from any counter */
    uint64_t user_ns, system_ns;
    int exit_status; /* of the command, as a shell would give it */
    bool was_interrupted;
    size_t left_out; /* child processes that belong to another user */
};

struct count_observer {
    uint64_t interval_ns; /* or 0 */
    /* Gets the counts of one interval, which ended at `end_ns`. False ends the counting. */
    bool (*interval)(void *context, const struct count_result *result, uint64_t end_ns);
    void *context;
    /* May be NULL. Called before each `interval`, or without intervals once at the end. */
    void (*inspect)(void *context, const struct counters *counters);
};

/* The plan's events have been checked. With a command, returns only once that has ended. */
ERROR_RESULT struct error *count_run(const struct plan *plan, const struct count_observer *observer,
                                     struct count_result *result);
