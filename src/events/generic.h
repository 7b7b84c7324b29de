/* The events that the kernel numbers alike on every processor, under the names that perf uses. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#include <linux/perf_event.h>
#include <stdbool.h>

struct event_code {
    uint32_t type;
    uint64_t config;
};

/* A line of `scorch events`. Strings are never NULL. */
struct event_entry {
    const char *name, *alias;
    const char *source; /* "hardware", "software", "cache", "tracepoint", or a unit's name */
    const char *description;
};

typedef VEC(struct event_entry) event_entry_vec;

/* Knows the aliases too, in either case. */
bool generic_event_find(const char *name, struct event_code *code);
/* For the caller to free; NULL if the event is none of these. */
char *generic_event_name(struct event_code code);
void generic_events_list(struct arena *arena, event_entry_vec *entries);

static inline bool event_is_timer(const struct perf_event_attr *attr) {
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/* The others are counted by the kernel's own code, which misses none and shares no counter. */
static inline bool event_is_hardware(const struct perf_event_attr *attr) {
    return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
           attr->type != PERF_TYPE_BREAKPOINT;
}
