/* Tries each method of measuring on a workload whose answer is known. Each trial runs in processes
 * of its own, so this one's limits, priority and CPUs stay as they are. */
#pragma once

#include "doctor/checks.h"
#include "events/names.h"
#include "probes/accesses/site.h"

struct self_test {
    site_decoder *decode_site; /* NULL in a program that cannot estimate addresses */
    void (*announce)(void *context, const char *method); /* or NULL */
    void *context;
};

/* Appends a check for each method, whether or not the machine has it. */
void self_test_run(const struct self_test *test, check_vec *checks);
/* A `memory_events_check`: the trial of the hardware method, in a fifth of a second. */
ERROR_RESULT struct error *self_test_memory(const struct event_catalog *catalog,
                                            const planned_event_vec *events);
