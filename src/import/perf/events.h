/* The events of a perf.data, as the recording has them, and what became of their samples. */
#pragma once

#include "base/interner.h"
#include "import/perf/header.h"
#include "recording/writer.h"

struct event_state {
    bool is_written;
    uint8_t number; /* in the recording */
    struct event_info info;
    uint64_t throttled_ns;
    uint64_t overflowed;   /* records that found its ring full; they may be any event's */
    uint64_t counted_lost; /* the same, counted for this event alone by a newer perf */
    uint64_t dropped;      /* by the processor */
};

/* `{header, writer}` is ready for use. */
struct perf_events {
    const struct perf_header *header;
    struct writer *writer;
    VEC(struct event_state) states; /* by the header's events */
    struct interner names;          /* of those that are written */
    size_t considered;
    struct map throttled_since; /* by stream id */
};

/* What an event's samples say about addresses, among EVENT_ANY_ADDRESSES. */
uint64_t perf_event_address_flags(const struct perf_event_attr *attr);

/* The weight of a sample that states none. It is 1 where the period varied. */
uint64_t perf_event_usual_period(const struct perf_event_attr *attr);

/* Writes the event if that is still to do. NULL if the recording has no room for more events. */
const struct event_state *perf_events_sampled(struct perf_events *events, size_t event);
/* Takes a record of loss or throttling, and ignores any other. */
void perf_events_follow(struct perf_events *events, struct span record, uint64_t time);
/* Writes the events that had no sample, and fills in the losses. */
void perf_events_finish(struct perf_events *events, struct usage *usage);
void perf_events_free(struct perf_events *events);
