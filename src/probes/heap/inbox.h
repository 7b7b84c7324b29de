/* Reads the rings of a heap channel as one stream in time order. The profiled programs write them,
 * so they are untrusted, and may change at any moment. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "probes/heap/channel.h"

struct heap_reader {
    void (*take)(void *context, const struct heap_record *record, struct span payload);
    /* A block that the very next record frees. False if the two are to be taken one by one. */
    bool (*take_temporary)(void *context, const struct heap_record *record);
    /* From now until `until`, records may be missing for the serial numbers of one bucket. */
    void (*lose)(void *context, uint32_t bucket, uint64_t until);
    /* Two records that will soon be taken. They are unchecked, and may change: only for
     * prefetching. */
    void (*expect)(void *context, const struct heap_record *record);
    void *context;
};

struct heap_source {
    uint32_t ring, head;
    struct heap_record next; /* a copy */
};

struct heap_loss {
    uint64_t since, until;
    uint32_t bucket;
};

/* Set `channel`, and leave the rest zero. */
struct heap_inbox {
    struct heap_channel *channel;
    uint64_t lost;               /* records */
    uint64_t looked_at, horizon; /* the times before and after the heads were last read */
    uint64_t losses_seen;
    uint32_t tails[HEAP_RINGS];
    VEC(struct heap_source) sources; /* the rings that have records */
    VEC(struct heap_record) payload; /* a copy */
    VEC(struct heap_loss) losses;    /* the latest first */
};

/* Hands on all from before `time`. Whatever led to a record comes before it. */
void heap_inbox_read(struct heap_inbox *inbox, uint64_t time, const struct heap_reader *reader);
/* Frees the rings that a process held when it ended. */
void heap_inbox_release(struct heap_inbox *inbox, uint32_t serial);
void heap_inbox_free(struct heap_inbox *inbox);
