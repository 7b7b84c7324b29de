/* Moves a timer's samples to the instructions that they were spent on; see `earlier` in struct
 * named_offset. The file keeps them where they were taken. */
#pragma once

#include "recording/recording.h"

/* Whether a timer took it, or it is wall time's copy of such a sample. An import keeps the
 * addresses that its own profiler shows, and a counter's interrupt comes after no fixed number of
 * instructions. */
static inline bool sample_comes_late(const struct recording *recording, size_t sample) {
    const struct event_info *events = recording->events.items;
    const struct event_info *event = &events[recording->samples.event[sample]];
    if (event->role == ROLE_WALL)
        event = events;
    return recording->run.origin == ORIGIN_SCORCH && event->flags & EVENT_CPU_TIME &&
           event->unit == UNIT_NANOSECONDS;
}

/* Changes only the leaves of such samples. Call it once, after resolving. */
void recording_move_late_samples(struct recording *recording);
