/* Keeps the samples of an event that belongs to a CPU to chosen threads and all that they create.
 * The kernel drops any other before it reaches a ring.
 *
 * The members are a table in the kernel, which BPF programs keep up at each birth, switch and death
 * of a task. Nothing about a member changes, and all of it ends with the descriptors. */
#pragma once

#include "track/stream/perf_record.h"

enum {
    TASK_FILTER_CAPACITY = 32768 /* threads that exist at one time */
};

struct task_filter;

/* It has no members yet. Only if `is_for_children` can it work within a pid namespace, where it
 * knows a thread by its number only while that is in our own namespace. */
ERROR_RESULT struct error *task_filter_open(bool is_for_children, struct task_filter **filter);
/* Close the events first. */
void task_filter_close(struct task_filter *filter);

/* For an event of the timer that has never been enabled, and that asks for no records but samples:
 * the filter sees no others. Returns 0 or errno. */
int task_filter_apply(const struct task_filter *filter, int event_fd);
/* Unless the thread is seen to exist after this, it must be removed: another could get its id. */
void task_filter_add(struct task_filter *filter, uint32_t tid);
void task_filter_remove(const struct task_filter *filter, uint32_t tid);
/* The filter's own code, in which samples can land. Returns how many pieces there are. */
size_t task_filter_code(const struct task_filter *filter, const struct kernel_code_event **pieces);
/* Whether a thread was left out for want of room. */
bool task_filter_overflowed(const struct task_filter *filter);
