/* The shared memory through which the preloaded library tells the recorder of allocations.
 *
 * There is one for a whole recording. A thread takes any ring that is free and has room, so it
 * never waits; if there is none, it counts a loss. Times put the rings in order: a block is
 * reported after it was allocated, and its end before it is freed. */
#pragma once

#include "base/map.h"

#define HEAP_CHANNEL_VARIABLE "SCORCH_HEAP" /* INODE:PATH */
#define HEAP_CHANNEL_MAGIC UINT64_C(0x3170616548686353)

enum {
    HEAP_RINGS = 256,
    HEAP_RING_RECORDS = 8192,
    HEAP_LOSS_BUCKETS = 256,
    HEAP_DEPTH_LIMIT = 256,
    /* Once a process has reported so many frames, its stacks keep only the innermost few. */
    HEAP_FRAME_BUDGET = 1 << 16,
    HEAP_SHORT_DEPTH = 6,
};

enum heap_record_kind {
    HEAP_STARTED = 1, /* a program began: `address` is its pid */
    HEAP_FORKED,      /* likewise for a child, whose parent's serial number is `size` */
    HEAP_FRAME,       /* the return address `address` on top of `stack` makes a stack */
    HEAP_ALLOCATED,
    HEAP_FREED,
    HEAP_KEPT, /* the block that the thread last freed or unmapped is still there: a resize failed
                */
    HEAP_MAPPED,
    HEAP_RESERVED, /* mapped without access, so it does not count as allocated */
    HEAP_UNMAPPED,
    HEAP_REMAPPED, /* of the kind that the thread last unmapped, if that was a block */
};

struct heap_record {
    uint64_t time, address, size;
    uint64_t stack;  /* a key from heap_stack_key */
    uint32_t serial; /* of the process; never 0 */
    uint32_t tid : 24, kind : 8;
};

struct heap_ring {
    _Alignas(128) uint32_t holder; /* the serial number of the process that is writing, or 0 */
    uint32_t head;
    _Alignas(128) uint32_t tail;
};

struct heap_channel {
    uint64_t magic;
    uint64_t pid_namespace, time_namespace; /* the recorder's; other pids and times are no use */
    uint32_t last_serial;
    uint32_t rings_used;
    _Alignas(128) uint64_t lost;
    uint64_t lost_since[HEAP_LOSS_BUCKETS]; /* by serial number: a time, or 0 */
    struct heap_ring rings[HEAP_RINGS];
    struct heap_record records[HEAP_RINGS][HEAP_RING_RECORDS];
};

/* The key of a stack without frames is its enum stack_end. */
static inline uint64_t heap_stack_key(uint64_t caller, uint64_t return_address) {
    uint64_t mixed = caller ^ return_address * 0x9e3779b97f4a7c15U;
    return (mixed ^ mixed >> 32) * 0xbf58476d1ce4e5b9U >> 2 | UINT64_C(1) << 62;
}
