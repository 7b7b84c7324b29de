/* Decides whether a command or processes are sampled per CPU, through a filter, and on which. */
#pragma once

#include "collect/plan.h"

/* NULL if that suits the plan and its checked events, which give `rate` samples a second. */
ERROR_RESULT struct error *cpu_sharing_check(const struct plan *plan,
                                             const planned_event_vec *events, uint64_t rate);
/* Appends those of `cpus` that the target may run on now. A timer on any other would only disturb
 * it, and a thread that gets there later has events of its own. */
void cpu_sharing_choose(const struct plan *plan, const u32_vec *cpus, u32_vec *chosen);
