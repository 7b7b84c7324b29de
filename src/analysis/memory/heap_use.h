/* What each allocation site allocated, and what it held as time went by. */
#pragma once

#include "analysis/memory/allocation_sites.h"
#include "profile/selection.h"

/* Blocks that were not freed. */
struct heap_rest {
    uint64_t bytes, blocks;
    uint64_t seen; /* fewer than `blocks` if they were sampled */
};

struct heap_row {
    uint32_t site;
    uint64_t bytes, blocks, temporary_blocks;
    /* In one process. Peaks are recorded by stack, so a site with several has only bounds. */
    uint64_t peak, peak_at_most;
    uint64_t at_peak; /* of the process that held the most */
    struct heap_rest unfreed[HEAP_END_COUNT];
    size_t first_change, change_count;
};

/* Live bytes rose or fell. */
struct heap_change {
    uint64_t time;
    int64_t bytes;
    uint32_t site, process;
    bool is_end; /* of the process, which gave back what it had not freed */
};

struct heap_life {
    uint64_t from, to;
    enum heap_end end;
    bool has_changes, has_end;
};

struct heap_use {
    struct allocation_sites sites;
    VEC(struct heap_row) rows;
    uint64_t bytes, blocks, temporary_blocks;
    uint64_t seen; /* blocks */
    bool is_estimated;

    /* False if the recorder died, or if only some threads or times are selected. */
    bool has_peaks;
    uint64_t peak; /* the most that the selected stacks held when their process was at its peak */
    uint64_t peak_time;
    bool is_some_stacks; /* so they may have held more than `peak` at another time */

    /* False if only some threads of a process are selected, or for a recording of release 0.1.0.
     * The rest is then empty. A filter on time leaves none of it out. */
    bool has_history;
    bool has_temporaries;
    VEC(struct heap_change) changes; /* by site, and then by time */
    VEC(struct heap_life) lives;     /* by process */
    struct time_range shown;         /* the selected part of the run */
};

enum heap_order {
    HEAP_BY_BYTES,
    HEAP_BY_BLOCKS,
    HEAP_BY_TEMPORARY,
    HEAP_BY_PEAK,
    HEAP_BY_AT_PEAK,
    HEAP_BY_UNFREED,
};
#define HEAP_ORDER_NAMES "bytes", "blocks", "temporary", "peak", "at-peak", "unfreed"

/* The rows have the most bytes first. The selection's own event does not matter. */
struct heap_use heap_use_make(const struct selection *selection);
void heap_use_sort(struct heap_use *use, enum heap_order order);
void heap_use_free(struct heap_use *use);

static inline bool profile_has_heap(const struct profile *profile) {
    return profile_event_with(profile, ROLE_HEAP_BYTES) < profile->events.len;
}

/* Whatever became of its processes. */
struct heap_rest heap_row_unfreed(const struct heap_row *row);

/* The least and the most that was held in one of equal steps of time. */
struct live_step {
    uint64_t least, most;
};

/* Fills in `count` steps of `range`, for one row or, if that is NULL, for all together. Returns
 * what was held at the end of the range. */
uint64_t heap_live_steps(const struct heap_use *use, const struct heap_row *row,
                         struct time_range range, struct live_step *steps, size_t count);
