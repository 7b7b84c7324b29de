/* The events of the memory analysis. */
#pragma once

#include "collect/event_names.h"
#include "collect/plan.h"

/* Appends the events by which the processor samples loads and stores, as sysfs describes them:
 * Intel's PEBS on each kind of core, or AMD's IBS. None if it has neither. They are not tried. */
ERROR_RESULT struct error *memory_hardware_events(const struct event_catalog *catalog,
                                                  planned_event_vec *events);
/* Likewise, but only those that open for this user; if none does, it says why. */
ERROR_RESULT struct error *memory_working_events(const struct event_catalog *catalog,
                                                 planned_event_vec *events);
/* Plans the hardware method where that works, and otherwise the estimated one, which needs x86-64
 * and `plan->decode_site`. */
ERROR_RESULT struct error *memory_plan(const struct event_catalog *catalog, struct plan *plan);
