/* The selected samples along the run: how much there was in each stretch of time, and what led. */
#pragma once

#include "profile/grouping.h"

enum {
    STRETCH_LEADERS = 3,
    STRETCH_LIMIT = 100000,
};

struct stretch_leader {
    uint32_t key; /* of the grouping */
    struct amount self;
};

struct timeline_stretch {
    struct time_range time;
    uint64_t selected_ns; /* how much of that lies within the selection's ranges; never 0 */
    struct amount total;
    struct stretch_leader leaders[STRETCH_LEADERS]; /* heaviest first; the rest have no weight */
};

struct timeline_stretches {
    uint64_t length_ns; /* of all but the first and the last, which may be shorter */
    VEC(struct timeline_stretch) all;
};

/* Stretches have the shortest round length of which `most` cover the selection. Those of several
 * seconds begin at round times of day, and the others count from the start of the run. The samples
 * must have their times. */
struct timeline_stretches timeline_stretches_make(const struct selection *selection,
                                                  const struct grouping *grouping, size_t most);
void timeline_stretches_free(struct timeline_stretches *stretches);
