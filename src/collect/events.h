/* Settles which events to sample, and how much of them this user may see. */
#pragma once

#include "collect/plan.h"

struct planned_event event_timer(void);
struct planned_event event_cycles(void);

/* NULL if cycles can be sampled here and do count; otherwise why not. */
ERROR_RESULT struct error *events_probe_cycles(void);

/* The plan's events, or else cycles or the timer. An event loses its kernel side where that is
 * forbidden, and says so in its flags; it is never swapped for another. */
ERROR_RESULT struct error *events_choose(const struct plan *plan, planned_event_vec *events);

/* A hybrid Intel processor has a PMU for each kind of core, and a generic event must name the one
 * that it means. `{0}` is right for all other machines. */
struct hybrid_cpus {
    u32_vec atom_cpus;
    uint32_t atom_type;
};

void hybrid_cpus_read(struct hybrid_cpus *hybrid);
void hybrid_cpus_direct(const struct hybrid_cpus *hybrid, uint32_t cpu,
                        struct perf_event_attr *attr);
