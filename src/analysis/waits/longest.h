/* The longest single things that threads did: waits that held them up, stretches of work between
 * two idle waits, and the program's own regions. On an event loop or a pool of workers, a stretch
 * of work is a request. */
#pragma once

#include "analysis/waits/time_use.h"

enum long_kind {
    LONG_WAIT,
    LONG_WORK,
    LONG_REGION,
    LONG_KINDS,
};

extern const char *const long_kind_names[LONG_KINDS];

struct long_row {
    enum long_kind kind;
    uint32_t lane;
    struct time_range time;       /* within the selection */
    const struct past_wait *wait; /* of LONG_WAIT */
    const char *region;           /* of LONG_REGION */
    uint64_t typical_ns;          /* the median of its like: that thread's work, or that region */
    bool is_unfinished;           /* a region of which the beginning or the end was not recorded */
};

struct longest {
    VEC(struct long_row) rows; /* longest first */
    size_t counts[LONG_KINDS]; /* of all, listed or not */
};

void longest_find(const struct waits_found *waits, size_t most_rows, struct longest *longest);
void longest_free(struct longest *longest);
/* What the thread did meanwhile. The caller frees it. */
struct time_use long_row_use(struct history *history, const struct long_row *row);
/* The part that has the heaviest stack of the function with most time in it, or NULL. */
const struct time_part *time_use_leader(const struct time_use *use);
