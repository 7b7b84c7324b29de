/* The events in which a recording holds the heap. docs/heap.md says what their samples mean. */
#pragma once

#define HEAP_BYTES_EVENT "heap-bytes"

enum heap_event {
    HEAP_EVENT_BYTES,
    HEAP_EVENT_BLOCKS,
    HEAP_EVENT_PEAK,
    HEAP_EVENT_AT_PEAK,
    HEAP_EVENTS,
};

static inline const char *heap_event_name(enum heap_event event) {
    static const char *const names[] = {HEAP_BYTES_EVENT, "heap-blocks", "heap-peak",
                                        "heap-at-peak"};
    return names[event];
}
