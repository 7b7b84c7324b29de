/* What `record -A waits` adds to a recording.
 *
 * A wait is a sample whose time is its start and whose weight is its length. Short waits of one
 * thread and stack are summed into one sample, and long ones come in pieces. Its leaf is a frame of
 * the module WAITS_MODULE, whose offset tells the cause. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "recording/fields.h"

#define EVENT_WAIT "wait"
#define EVENT_WALL "wall"             /* running and waiting */
#define EVENT_WAIT_COUNT "wait-count" /* weighs the number of waits that began */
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
    CAUSE_UNSAMPLED = 10, /* these two are no waits, and occur only in EVENT_WALL */
    CAUSE_LOST = 11,
    CAUSE_COUNT,
};

struct wait_leaf {
    enum wait_cause cause;
    bool is_estimated; /* the time is measured, but the stack is that of waits like it */
    uint32_t lock;     /* 1 + the number of the futex, or 0 */
};

static inline uint64_t wait_leaf_offset(struct wait_leaf leaf) {
    return (uint64_t)leaf.lock << 8 | (uint64_t)leaf.is_estimated << 7 | leaf.cause;
}

static inline struct wait_leaf wait_leaf_at(uint64_t offset) {
    unsigned cause = offset & 0x7f;
    return (struct wait_leaf){cause < CAUSE_COUNT ? cause : CAUSE_OTHER, offset >> 7 & 1,
                              (uint32_t)(offset >> 8)};
}

/* The frame's name, such as "[futex queue.mutex]". `lock` may be NULL. The caller frees it. */
char *wait_leaf_name(struct wait_leaf leaf, const char *lock);
/* The reverse: the lock in such a name, or NULL. The caller frees it. */
char *wait_leaf_lock_name(const char *name);

/* A futex that may lie in a global variable of a module. */
struct lock_info {
    uint64_t lock;
    uint64_t module;
    uint64_t address; /* as the module's symbols have it */
};

extern const struct field lock_fields[];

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
void wait_totals_decode(struct cursor *in, struct wait_totals *totals);
void wait_totals_free(struct wait_totals *totals);

/* Whether it is one of the three events above. They are measured, so how many samples they have
 * means nothing. */
bool event_is_of_waits(const struct event_info *event);
bool module_is_of_waits(const struct module_info *module);
