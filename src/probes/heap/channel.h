/* The shared memory through which the preloaded library tells the recorder of allocations.
 *
 * There is one for a whole recording. A thread takes any ring that is free and has room. If there
 * is none it waits, and only if the recorder seems to be stuck does it count a loss.
 *
 * Times put the rings in order: a block is reported after it was allocated, and its end before it
 * is freed. A record's time is later than that of each earlier one of its process, and is never
 * before `now` as it was then. It is the true time only where the order against the kernel's
 * records matters, since reading the clock costs more than all else. */
#pragma once

#include "base/map.h"

#define HEAP_CHANNEL_VARIABLE "SCORCH_HEAP" /* INODE:PATH */
#define HEAP_CHANNEL_MAGIC UINT64_C(0x3270616548686353)
#define HEAP_LIBRARY "libscorch-heap.so"

enum {
    HEAP_RINGS = 48,
    HEAP_SAMPLED_RINGS = 16,
    HEAP_RING_RECORDS = 4096,
    HEAP_LEASES = 16,
    HEAP_BUCKETS = 256, /* of serial numbers */
    HEAP_DEPTH_LIMIT = 2048,
    HEAP_SHORT_DEPTH = 12,
    HEAP_PAYLOAD_LIMIT = 64 << 10,
    HEAP_LARGE_BLOCK = 64 << 10,
    HEAP_PYTHON_TEXT_ROOM = 1024,
    HEAP_SIZE_BITS = 48, /* no block is larger */
};

enum heap_record_kind {
    HEAP_STARTED = 1, /* a program began: `address` is its pid */
    HEAP_FORKED,      /* likewise for a child, whose parent's serial number is `size` */
    HEAP_FRAME,       /* the return address `address` on top of `stack` makes a stack */
    HEAP_ALLOCATED,
    HEAP_FREED,
    HEAP_FREED_AT_ONCE, /* its thread had allocated and freed nothing else since */
    HEAP_KEPT,          /* what the thread last freed or unmapped is still there: a resize failed */
    HEAP_MAPPED,
    HEAP_RESERVED, /* mapped without access, so it does not count as allocated */
    HEAP_UNMAPPED,
    HEAP_REMAPPED, /* of the kind that the thread last unmapped, if that was a block */
    HEAP_EXITING,
    HEAP_OTHER_MALLOC, /* the program calls the malloc at `address`, and not the library's */
    HEAP_COMMITTED,    /* made writable: what was reserved there now counts as allocated */

    /* These have `size` bytes of payload, which fill the place of the next records. */
    HEAP_FIRST_WITH_PAYLOAD = 32,
    /* The stack of the next block: a struct heap_registers, and the bytes from its `sp` on. */
    HEAP_STACK_COPY = HEAP_FIRST_WITH_PAYLOAD,
    HEAP_OWN_BINDING, /* the path of a library that is loaded so that it does not call ours */
    /* Like HEAP_FRAME, for a frame of Python: a struct heap_python_place. */
    HEAP_PYTHON_FRAME,
};

struct heap_record {
    uint64_t time, address;
    uint64_t amount; /* see heap_amount */
    uint64_t stack;  /* a key from heap_stack_key, or HEAP_COPIED_STACK */
    uint32_t serial; /* of the process; never 0 */
    uint32_t tid : 24, kind : 8;
};

struct heap_registers {
    uint64_t pc, sp, fp;
    uint64_t goes_on; /* 0, or the enum stack_end that tells why the copy lacks the rest */
};

/* In the `address` of a HEAP_PYTHON_FRAME, which is otherwise a hash of its place. */
#define HEAP_PYTHON_BIT (UINT64_C(1) << 63)

struct heap_python_place {
    uint32_t line, first_line;
    char texts[2 * HEAP_PYTHON_TEXT_ROOM]; /* the name and the file, each with a terminator */
};

struct heap_ring {
    _Alignas(128) uint32_t holder; /* the serial number of the process that is writing, or 0 */
    uint32_t head;
    _Alignas(128) uint32_t tail;
};

enum heap_state {
    HEAP_ENDED,
    HEAP_FOLLOWING,
    HEAP_PAUSED, /* only the ends of blocks that may be known are reported, and mappings */
};

/* Turns x86's time-stamp counter into the time, for a short while after `ticks`. */
struct heap_clock {
    uint64_t version; /* odd while the rest changes */
    uint64_t ticks, time;
    uint64_t tick_length; /* in 2^-32 ns; 0 if the counter is not to be used */
};

struct heap_channel {
    uint64_t magic;
    uint64_t pid_namespace, time_namespace; /* the recorder's; other pids and times are no use */
    uint32_t seccomp_filters;               /* how many the recorder itself runs under */
    bool is_exact;
    /* Accesses are matched with blocks. So each record has the true time, and large blocks are
     * reported in pauses too. */
    bool serves_accesses;
    bool clock_is_system_call;
    bool wants_python_frames;

    /* The recorder writes these. */
    _Alignas(128) uint64_t now;
    uint32_t state, pauses;
    uint32_t owner; /* a robust futex: the kernel marks it if the recorder dies */
    struct heap_clock clock;
    uint32_t shortened[HEAP_BUCKETS]; /* serial numbers of processes that have too many stacks */

    _Alignas(128) uint32_t last_serial;
    uint32_t rings_used;
    /* Serial numbers of the processes that may keep a ring between records, or 0. Taking it anew
     * each time is half of what a record costs. */
    uint32_t lessees[HEAP_LEASES];
    uint64_t lost;
    uint64_t lost_since[HEAP_BUCKETS]; /* a time, or 0 */
    /* One byte in so many is sampled. Both ends change it; see inside/sampling.h. */
    _Alignas(128) uint64_t interval;
    struct heap_ring rings[HEAP_RINGS];
    struct heap_record records[HEAP_RINGS][HEAP_RING_RECORDS];
};

#define HEAP_FIRST_INTERVAL UINT64_C(1024)
#define HEAP_USUAL_INTERVAL (UINT64_C(512) << 10)
#define HEAP_LONGEST_INTERVAL (UINT64_C(16) << 20)

/* A size, and above it the bytes that a sampled block stands for, of which only the highest ten
 * bits may be set. A block that stands for itself has a weight of 0. */
static inline uint64_t heap_amount(uint64_t size, uint64_t weight) {
    uint64_t shift = weight >> 10 ? 54 - (uint64_t)__builtin_clzll(weight) : 0;
    return size | weight >> shift << HEAP_SIZE_BITS | shift << (HEAP_SIZE_BITS + 10);
}

static inline uint64_t heap_amount_size(uint64_t amount) {
    return amount & ((UINT64_C(1) << HEAP_SIZE_BITS) - 1);
}

static inline uint64_t heap_amount_weight(uint64_t amount) {
    return (amount >> HEAP_SIZE_BITS & 1023) << (amount >> (HEAP_SIZE_BITS + 10) & 31);
}

static inline uint32_t heap_payload_records(uint64_t size) {
    return (uint32_t)((size + sizeof(struct heap_record) - 1) / sizeof(struct heap_record));
}

/* A stack without frames has a key below this: its enum stack_end in the low byte, and above that
 * a number which changes when addresses come to mean other code. */
#define HEAP_FIRST_STACK_KEY (UINT64_C(1) << 62)
#define HEAP_COPIED_STACK (UINT64_C(1) << 63)

static inline uint64_t heap_stack_key(uint64_t caller, uint64_t return_address) {
    uint64_t mixed = caller ^ return_address * 0x9e3779b97f4a7c15U;
    return (mixed ^ mixed >> 32) * 0xbf58476d1ce4e5b9U >> 2 | HEAP_FIRST_STACK_KEY;
}
