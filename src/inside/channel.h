/* The library's end of the channel to the recorder. It holds no descriptor, and never waits. */
#pragma once

#include "probes/heap/channel.h"

/* NULL if there is no recorder that this process can tell. */
struct heap_channel *channel_connect(void);

enum {
    PREFETCH_DISTANCE = 4 /* records; their cache lines were last in the recorder's CPU */
};

/* A ring that a thread has to itself. */
struct ring_writer {
    struct heap_channel *channel;
    uint32_t ring, head;
};

/* Takes a ring with room for a whole stack and a record, trying `writer->ring` first. If there is
 * none, it tells the recorder of the loss. */
bool ring_writer_acquire(struct ring_writer *writer, uint32_t serial);

static inline void ring_writer_add(struct ring_writer *writer, const struct heap_record *record) {
    struct heap_record *records = writer->channel->records[writer->ring];
    records[writer->head++ % HEAP_RING_RECORDS] = *record;
    __builtin_prefetch(&records[(writer->head + PREFETCH_DISTANCE) % HEAP_RING_RECORDS], 1);
}

static inline void ring_writer_publish(const struct ring_writer *writer) {
    __atomic_store_n(&writer->channel->rings[writer->ring].head, writer->head, __ATOMIC_RELEASE);
}

static inline void ring_writer_release(const struct ring_writer *writer) {
    __atomic_store_n(&writer->channel->rings[writer->ring].holder, 0, __ATOMIC_RELEASE);
}
