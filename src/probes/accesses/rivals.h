/* Picks, from the thousands of accesses of a look-ahead, those that bear on sharing: they recur,
 * and another thread has lately used their cache line too, with one of the two writing. */
#pragma once

#include "probes/accesses/emulation.h"
#include "recording/access.h"
#include "track/stream/perf_record.h"

/* One instruction's use of one address within a look-ahead. */
struct recurring_access {
    struct emulated_access access; /* its flags are those that are to be recorded */
    uint32_t repeats, certain_repeats;
};

/* `{0}` is ready for use. */
struct rivals {
    struct line_users *lines;            /* who has lately used which; a cache */
    VEC(struct recurring_access) picked; /* of the last look-ahead */
};

/* Sets `picked`, and the counts of stores in `ahead`. */
void rivals_pick(struct rivals *rivals, const struct perf_sample *sample,
                 const struct emulation *emulation, struct lookahead *ahead);
void rivals_free(struct rivals *rivals);
