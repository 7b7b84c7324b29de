/* Settles which events to sample or count, and how much of them this user may see. */
#pragma once

#include "events/planned_event.h"

enum event_use {
    TO_COUNT,
    TO_SAMPLE,
};

struct planned_event event_timer(void);
/* For analyses, which are planned before named events and share one timer as the first event. */
struct planned_event *events_shared_timer(planned_event_vec *events);

/* NULL if cycles can be sampled here and do count; otherwise why not. */
ERROR_RESULT struct error *events_probe_cycles(void);

/* About how many cycles a busy CPU has each second. It is rounded, so that runs on one machine
 * agree. */
uint64_t events_cycles_per_second(void);

/* Really opens the event. It loses its kernel side where that is forbidden, and the kinds of core
 * that lack it, and says so in its flags; it is never swapped for another. The error has only the
 * cause, without the event's name. */
ERROR_RESULT struct error *event_check(struct planned_event *event, enum event_use use,
                                       struct arena *arena);
/* Whether a checked event had a counter, and still counted nothing while we did a little work. */
bool event_is_silent(const struct planned_event *event);
/* What a checked event leaves out, without its name; or NULL. */
struct error *event_gap(const struct planned_event *event);

#define EVENT_WAS_SILENT                                                                           \
    "the counter stayed at zero; either that never happened, or the counter does not work here"

/* The events to sample, checked. If none is wanted, that is the timer; but for the whole system
 * it is cycles where they count, since these leave idle CPUs asleep. The events live as long as
 * both `wanted` and the arena. */
ERROR_RESULT struct error *events_choose(const planned_event_vec *wanted, enum target_kind target,
                                         struct arena *arena, planned_event_vec *events);
