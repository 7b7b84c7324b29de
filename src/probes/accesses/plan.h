/* The events and probes of the memory analysis. */
#pragma once

#include "events/names.h"
#include "probes/accesses/probe.h"

/* Appends the events by which the processor samples loads and stores, as sysfs describes them:
 * Intel's PEBS on each kind of core, or AMD's IBS. None if it has neither. They are not tried. */
ERROR_RESULT struct error *memory_hardware_events(const struct event_catalog *catalog,
                                                  planned_event_vec *events);
/* Likewise, but only those that open for this user; if none does, it says why. */
ERROR_RESULT struct error *memory_working_events(const struct event_catalog *catalog,
                                                 planned_event_vec *events);

enum memory_method {
    MEMORY_METHOD_AUTO, /* the hardware where it opens and passes the check, else the estimate */
    MEMORY_METHOD_HARDWARE,
    MEMORY_METHOD_ESTIMATED, /* needs x86-64 and a `decode_site` */
};

/* NULL if the events, which open, also tell the truth. It comes from a later layer. */
typedef struct error *memory_events_check(const struct event_catalog *catalog,
                                          const planned_event_vec *events);

struct memory_options {
    enum memory_method method;
    memory_events_check *check;
    site_decoder *decode_site; /* NULL in a program that has no disassembler */
    emulator *emulate;         /* likewise */
};

ERROR_RESULT struct error *memory_plan(const struct event_catalog *catalog,
                                       const struct memory_options *options, struct plan *plan);
