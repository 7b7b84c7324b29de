/* Turns one thread's waits into samples, few enough for a program that switches all the time.
 *
 * The length of every wait is known, but the stack of only some. Short waits that nobody saw are
 * shared out among the short waits of the same thread that were seen, under frames that say so. */
#pragma once

#include "probes/waits/witnesses.h"

/* Where the samples go. */
struct wait_output {
    struct wait_frames frames;
    uint8_t wait_event, wall_event, count_event;
};

/* One wait, or the sum of several. */
struct wait_sum {
    struct wait_site site;
    uint64_t time; /* of the first one's start, in the recording */
    uint64_t ns, count;
    uint16_t cpu;
    struct wait_shape shape; /* counts only if the site is not known */
};

/* Start with the ids. */
struct wait_sums {
    uint32_t pid, tid;
    VEC(struct wait_sum) seen;
    VEC(struct wait_sum) unseen; /* one for each shape */
    wait_witness_vec witnesses;
};

/* Writes a long wait at once, and keeps a short one for wait_sums_write. */
void wait_sums_add(struct wait_sums *sums, struct wait_output *output, struct wait_sum wait);
/* Unseen waits stay for a while, in the hope of a sighting, unless this `is_last`. */
void wait_sums_write(struct wait_sums *sums, struct wait_output *output, uint64_t now,
                     bool is_last);
void wait_sums_free(struct wait_sums *sums);
