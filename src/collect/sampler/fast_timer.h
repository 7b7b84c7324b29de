/* A sampler's second timer, which is for short tasks. short_tasks.h says when it is used. */
#pragma once

#include "collect/sampler/sampler.h"

/* For a sampler whose only event is an inherited timer. Sets `fast_attr`, with the shortest period
 * that it may get, unless a faster timer would not help. */
void fast_timer_plan(struct sampler *sampler);
/* To save work at a switch, the kernel swaps the events of two tasks if one inherited all of the
 * other's. So those that we opened can end with a short process, and then their period cannot be
 * changed any more. This opens the fast timer on a thread that will only fork once, and then sleep.
 * Its child must be the only thread to be watched. False if nothing was opened. */
bool fast_timer_park(struct sampler *sampler, uint32_t tid);
void fast_timer_unpark(struct sampler *sampler);
/* Fills in the descriptors of `opened`, with the parked event if there is one. */
void fast_timer_open(struct sampler *sampler, struct perf_event_attr attr, size_t cpu_index,
                     struct open_event *opened);
/* For tasks that start from now on, and for those that were watched by their ids. */
void fast_timer_redraw(struct sampler *sampler);
/* Like sampler_weigh. */
uint64_t fast_timer_weigh(struct sampler *sampler, const struct open_event *source,
                          const struct perf_sample *sample);
