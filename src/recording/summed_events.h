/* Waits, allocations and some imported events are summed into samples, so that only their weights
 * mean anything. */
#pragma once

#include "recording/facts.h"
#include "recording/heap_events.h"
#include "recording/waits.h"

static inline bool event_is_summed(const struct event_info *event) {
    return event->flags & EVENT_NO_COUNTS || event_is_of_waits(event) ||
           is_heap_event_name(event->name);
}
