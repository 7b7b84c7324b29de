/* From OProfile's events to Scorch's. */
#pragma once

#include "cli/frame/command.h"
#include "collect/plan.h"
#include "compat/oprofile/event_spec.h"
#include "compat/oprofile/event_table.h"
#include "events/check.h"

struct event_spec event_spec_default(const struct cpu_family *family, bool with_callgraph);
ERROR_RESULT struct error *event_spec_check_count(const struct event_spec *spec,
                                                  bool with_callgraph);

/* Appends one checked event to the plan, with the spec's count as its period, and gives a named
 * unit mask its number. Cycles that cannot be had become the timer, which has EVENT_FALLBACK. */
ERROR_RESULT struct error *event_spec_plan(struct event_spec *spec, enum event_use use,
                                           struct plan *plan);
/* All that operf and opcontrol sample; without specs, it adds the default. Heeds the plan's target
 * and `leaves_only`. */
ERROR_RESULT struct error *event_specs_plan_sampling(event_spec_vec *specs, struct plan *plan);
/* Says so if the timer stands in for cycles. */
void note_fallback(const struct invocation *call, const struct plan *plan);
