/* What `record -A waits` adds to a recording.
 *
 * A wait is a sample whose time is its start and whose weight is its length. Short waits of one
 * thread and stack are summed into one sample, and long ones come in pieces. Its leaf is a frame of
 * the synthetic module WAITS_MODULE, whose offset tells the cause. A wait for a futex has that lock
 * as a label. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "recording/fields.h"

#define WAITS_MODULE "[waits]"

/* These numbers are stored in recordings. */
enum wait_cause {
    CAUSE_UNKNOWN = 0, /* blocked, but nobody saw where */
    CAUSE_OTHER = 1,
    CAUSE_PREEMPTED = 2,
    CAUSE_FUTEX = 3,
    CAUSE_KERNEL_LOCK = 4, /* a file lock or a System V semaphore */
    CAUSE_IO = 5,
    CAUSE_SLEEP = 6,
    CAUSE_POLL = 7, /* also accept */
    CAUSE_CHILD = 8,
    CAUSE_SIGNAL = 9,
    CAUSE_UNSAMPLED = 10, /* these two are no waits, and occur only with ROLE_WALL */
    CAUSE_LOST = 11,
    CAUSE_JOIN = 12, /* a futex that tells when a thread has ended */
    CAUSE_COUNT,
};

struct wait_leaf {
    enum wait_cause cause;
    bool is_estimated; /* the time is measured, but the stack is that of waits like it */
};

enum {
    WAIT_LEAF_ESTIMATED = 0x80,
    WAIT_LEAF_BITS = 8, /* of an offset; any higher ones only keep frames apart */
};

static inline uint64_t wait_leaf_offset(struct wait_leaf leaf) {
    return (leaf.is_estimated ? WAIT_LEAF_ESTIMATED : 0U) | leaf.cause;
}

static inline struct wait_leaf wait_leaf_at(uint64_t offset) {
    unsigned cause = offset % WAIT_LEAF_ESTIMATED;
    return (struct wait_leaf){.cause = cause < CAUSE_COUNT ? cause : CAUSE_OTHER,
                              .is_estimated = offset & WAIT_LEAF_ESTIMATED};
}

/* The frame's name, such as "[futex queue.mutex]". `lock` may be NULL. The caller frees it. */
char *wait_leaf_name(struct wait_leaf leaf, const char *lock);

/* A futex that was waited for. */
struct lock_info {
    /* The module in whose global variables it may lie, and its address as that module's symbols
     * count. There is none if `module_address` is 0. */
    uint64_t module, module_address;
    const char *description; /* such as "heap 0x5612a0" */
    uint64_t process;        /* 1 + its number, or 0 */
    uint64_t address;        /* in that process, or 0 */
    uint64_t awaited_value;  /* that the futex had when it was first seen waited for */
    uint64_t is_of_runtime;  /* an interpreter's global lock, whatever it is built from */

    /* Set by the reader and by resolving; writer_lock ignores them. */
    const char *variable; /* such as "queue.mutex", or "" */
    uint64_t id;          /* its number in the file */
};

static inline const char *lock_name(const struct lock_info *lock) {
    return *lock->variable ? lock->variable : lock->description;
}

enum {
    CONCURRENCY_LIMIT = 4096
};

/* Since sampling began. The last in a file holds. */
struct wait_totals {
    uint64_t wake_delay_ns; /* the part of blocked time after the wake-up; a lower bound */
    u64_vec running_ns;     /* by the number of threads on a CPU */
    u64_vec runnable_ns;    /* likewise, with those that were preempted */
};

void wait_totals_encode(const struct wait_totals *totals, struct buffer *out);
void wait_totals_free(struct wait_totals *totals);

bool module_is_of_waits(const struct module_info *module);
