/* Turns the names of events into plans for them. It opens no event.
 *
 *     NAME[/TERMS/][:MODIFIERS]     generic, rNNNN, from sysfs, or from a library
 *     UNIT/TERMS/[MODIFIERS]
 *     SYSTEM:TRACEPOINT[:MODIFIERS] with * and ? as in a shell */
#pragma once

#include "events/generic.h"
#include "events/planned_event.h"

enum {
    EVENT_NAME_LIMIT = 1024, /* bytes */
    PLANNED_EVENT_LIMIT = 250,
};

/* A table of a vendor's names, from a later layer. */
struct event_library {
    /* Leaves `*known` false, with no error, for a name that it has never heard of. */
    struct error *(*encode)(const char *name, struct perf_event_attr *attr, bool *known);
    void (*list)(struct arena *arena, event_entry_vec *entries);
    bool (*is_installed)(void);
};

/* Where names are looked up. The events that come from it live as long as its arena. */
struct event_catalog {
    const char *sysfs;
    const struct event_library *library; /* or NULL */
    struct arena *arena;
    struct pmus pmus;
};

struct event_catalog event_catalog_of(const char *sysfs, const struct event_library *library,
                                      struct arena *arena);
/* Appends the events of a list that is separated by commas. */
ERROR_RESULT struct error *events_parse(const struct event_catalog *catalog, const char *list,
                                        planned_event_vec *events);
/* On a hybrid processor, gives a generic event a home on each kind of core. */
void event_spread_over_cores(const struct pmus *pmus, struct arena *arena,
                             struct planned_event *event);

/* Every name, whether or not it works. */
void event_catalog_list(const struct event_catalog *catalog, event_entry_vec *entries);
/* The folder of the tracepoints, which the caller frees; or why it cannot be read. */
ERROR_RESULT struct error *tracepoint_folder(const char *sysfs, char **folder);
/* For a name that is not in the catalog: an error that suggests the nearest. */
struct error *event_catalog_refuse(const struct event_catalog *catalog, const char *name);
