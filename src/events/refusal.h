/* Finds the true cause when the kernel refuses an event, and the cure. */
#pragma once

#include "events/planned_event.h"

/* NULL if this user can sample at least their own programs' user code. */
ERROR_RESULT struct error *refusal_of_profiling(void);
/* NULL if `pid` is a live process that this user may profile. */
ERROR_RESULT struct error *refusal_of_process(uint32_t pid);
/* Why an event on a whole CPU or a cgroup gave EACCES, EPERM or ENOSYS. */
struct error *refusal_of_cpus(int errno_value);
/* Why opening the event gave `errno_value`. */
struct error *refusal_of_event(const struct planned_event *event, int errno_value);
/* The same, without the event's name. */
struct error *refusal_cause_for_event(const struct planned_event *event, int errno_value);
/* Why there are no hardware counters, given the errno from opening cycles. */
struct error *refusal_of_counters(int errno_value);
struct error *refusal_of_kernel_samples(void);
struct error *refusal_of_rings(void);
struct error *refusal_of_open_files(uint64_t needed);

#define ADVICE_FOR_LOCKED_MEMORY                                                                   \
    "sudo prlimit --memlock=unlimited --pid $$  # for this shell; in Docker: --ulimit memlock=-1"
