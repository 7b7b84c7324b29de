/* The library's end of the channel to the recorder. It holds no descriptor, and never waits. */
#pragma once

#include "probes/heap/channel.h"

/* NULL if there is no recorder that this process can tell. */
struct heap_channel *channel_connect(void);

enum {
    PEN_LOOK_AHEAD = 4 /* records; the recorder's CPU had them last */
};

/* A ring that a thread has to itself. */
struct pen {
    struct heap_channel *channel;
    uint32_t ring, head;
};

/* Takes a ring with room for a whole stack and a record, trying `pen->ring` first. If there is
 * none, it tells the recorder of the loss. */
bool pen_take(struct pen *pen, uint32_t serial);

static inline void pen_write(struct pen *pen, const struct heap_record *record) {
    struct heap_record *records = pen->channel->records[pen->ring];
    records[pen->head++ % HEAP_RING_RECORDS] = *record;
    __builtin_prefetch(&records[(pen->head + PEN_LOOK_AHEAD) % HEAP_RING_RECORDS], 1);
}

static inline void pen_publish(const struct pen *pen) {
    __atomic_store_n(&pen->channel->rings[pen->ring].head, pen->head, __ATOMIC_RELEASE);
}

static inline void pen_return(const struct pen *pen) {
    __atomic_store_n(&pen->channel->rings[pen->ring].holder, 0, __ATOMIC_RELEASE);
}
