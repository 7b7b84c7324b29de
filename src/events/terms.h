/* The terms between the slashes of an event's name. */
#pragma once

#include "events/names.h"

/* Works out the event as `pmu` knows it. With no `pmu`, only name, period and freq are allowed. */
ERROR_RESULT struct error *event_terms_apply(const struct event_catalog *catalog,
                                             const struct pmu *pmu, const char *terms,
                                             struct planned_event *event, struct event_home *home);
/* A generic event on one kind of core. */
struct event_home generic_event_home(const struct pmus *pmus, const struct pmu *core,
                                     struct event_code code);
/* "r1a2" or "r0x1a2". */
bool raw_event_parse(const char *name, uint64_t *config);
