/* The library's end of the channel to the recorder. It holds no descriptor. */
#pragma once

#include "probes/heap/channel.h"

struct connection {
    struct heap_channel *channel; /* only `ring_count` of its rings are mapped */
    uint32_t ring_count;
    void *room; /* zeroed and private */
    /* The process runs under no seccomp filter but those of the recorder. */
    bool may_call_kernel;
};

/* Maps the channel, and `room` bytes with `room_per_ring` more for each ring. False if there is no
 * recorder that this process can tell, or if that would take much of what RLIMIT_AS allows. It
 * makes only such system calls as the loader has just made. */
bool channel_connect(struct connection *connection, size_t room, size_t room_per_ring);

static inline enum heap_state channel_state(const struct heap_channel *channel) {
    const uint32_t owner_died = 0x40000000; /* FUTEX_OWNER_DIED */
    return __atomic_load_n(&channel->owner, __ATOMIC_RELAXED) & owner_died
               ? HEAP_ENDED
               : __atomic_load_n(&channel->state, __ATOMIC_RELAXED);
}

enum {
    LEAST_RINGS = 2,       /* that a process maps. Nobody keeps these between records */
    PREFETCH_DISTANCE = 16 /* records; their cache lines were last in the recorder's CPU */
};

/* A ring that a thread has to itself. */
struct ring_writer {
    struct heap_ring *ring;
    struct heap_record *records;
    uint32_t index, head;
};

static inline bool ring_has_room(const struct heap_ring *ring, uint32_t records) {
    return __atomic_load_n(&ring->head, __ATOMIC_RELAXED) -
               __atomic_load_n(&ring->tail, __ATOMIC_ACQUIRE) <=
           HEAP_RING_RECORDS - records;
}

static inline void ring_writer_release(const struct ring_writer *writer) {
    __atomic_store_n(&writer->ring->holder, 0, __ATOMIC_RELEASE);
}

/* Takes that ring, if it is free and has room for so many records. */
static inline bool ring_writer_try(struct ring_writer *writer, struct heap_channel *channel,
                                   uint32_t index, uint32_t serial, uint32_t records) {
    struct heap_ring *ring = &channel->rings[index];
    uint32_t nobody = 0;
    if (!__atomic_compare_exchange_n(&ring->holder, &nobody, serial, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED))
        return false;
    *writer = (struct ring_writer){
        .ring = ring, .records = channel->records[index], .index = index, .head = ring->head};
    if (ring_has_room(ring, records))
        return true;
    ring_writer_release(writer);
    return false;
}

/* Tries the rings after `*index`, and waits for one if need be. Returns whether it took one, which
 * is then `*index`. If not, the recorder is gone or has been told of the loss. */
bool ring_take_another(const struct connection *connection, uint32_t *index, uint32_t serial,
                       uint32_t records);

/* A copy of the whole would go through the stack, and stall on reading back what was just written
 * there in smaller pieces. */
static inline void ring_writer_add(struct ring_writer *writer, struct heap_record record) {
    struct heap_record *place = &writer->records[writer->head++ % HEAP_RING_RECORDS];
    place->time = record.time;
    place->address = record.address;
    place->amount = record.amount;
    place->stack = record.stack;
    place->serial = record.serial;
    place->tid = record.tid;
    place->kind = record.kind;
    const void *ahead = &writer->records[(writer->head + PREFETCH_DISTANCE) % HEAP_RING_RECORDS];
#ifdef __x86_64__
    __asm__("prefetchw (%0)" : : "r"(ahead)); /* the compiler would ask for a shared copy */
#else
    __builtin_prefetch(ahead, 1);
#endif
}

/* Writes a part of the payload that follows the last record, from `offset` on. */
void ring_writer_put(const struct ring_writer *writer, size_t offset, const void *bytes,
                     size_t size);

static inline void ring_writer_publish(const struct ring_writer *writer) {
    __atomic_store_n(&writer->ring->head, writer->head, __ATOMIC_RELEASE);
}
