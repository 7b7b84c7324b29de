/* The frames that end the stacks of waits and tell their causes, and the futexes that they name. */
#pragma once

#include "base/dict.h"
#include "probes/heap/heap.h"
#include "probes/waits/blocked_thread.h"
#include "track/tracker.h"

/* A futex that has just got its label. */
struct new_lock {
    uint32_t label, pid;
    uint32_t thread; /* that waited for it, by its id in the recording */
    uint64_t address, time;
};

/* Start with the writer and the tracker. */
struct wait_frames {
    struct writer *writer;
    struct tracker *tracker;
    uint32_t module;      /* 1 + its id, once it is written */
    DICT(uint32_t) locks; /* from a process and an address to the lock's label */
    VEC(struct new_lock) new_locks;
};

/* A stack, with the leaf that is still to go on top. */
struct wait_site {
    uint32_t stack;
    struct wait_leaf leaf;
    uint32_t labels;
};

static inline struct wait_site wait_site_unseen(enum wait_cause cause) {
    return (struct wait_site){STACK_WHOLE, {cause}};
}

static inline bool wait_sites_equal(struct wait_site a, struct wait_site b) {
    return a.stack == b.stack && a.labels == b.labels &&
           wait_leaf_offset(a.leaf) == wait_leaf_offset(b.leaf);
}

/* Unwinds the sighting. */
struct wait_site wait_frames_site(struct wait_frames *frames, const struct sighting *sighting);
uint32_t wait_frames_stack(struct wait_frames *frames, struct wait_site site);
/* Writes where the new locks were allocated. `heap` may be NULL, and has advanced past their waits.
 */
void wait_frames_find_blocks(struct wait_frames *frames, const struct heap *heap);
/* Leaves it ready for another recording. */
void wait_frames_clear(struct wait_frames *frames);
