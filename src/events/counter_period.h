/* What a sample of a hardware counter stands for.
 *
 * In the kernel's frequency mode, a new thread's counter may start at a period of 1 and fill the
 * ring with a burst, and Intel's driver may state the wrong period. So a counter gets a fixed
 * period wherever it is known about how often its event occurs. */
#pragma once

#include "base/map.h"
#include "events/planned_event.h"

/* The period that gives busy code about `frequency` samples a second, on a processor of `hertz`.
 * 0 if the event could be anything from very rare to very frequent. */
uint64_t counter_fixed_period(const struct planned_event *event, uint64_t hertz,
                              uint64_t frequency);

/* Whether samples of `attr` on that machine state the period that begins with them, and not the one
 * that has elapsed. */
bool counter_states_next_period(const struct perf_event_attr *attr, const char *cpu_model,
                                const char *kernel_release);
/* For such an event: what the last sample of the same counter stated. `key` tells the counter. */
uint64_t counter_elapsed_period(struct map *last_stated, uint64_t key, uint64_t stated);
