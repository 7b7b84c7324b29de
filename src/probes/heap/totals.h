/* Sums one process's allocations by stack, and writes them as samples. `{0}` is empty. */
#pragma once

#include "base/map.h"
#include "recording/writer.h"

/* What one block stands for. A later part of a mapping has only bytes. */
struct heap_share {
    uint64_t bytes, blocks;
};

/* What some blocks stand for, and how many of them were seen. */
struct heap_sum {
    uint64_t bytes;
    uint32_t
        seen; /* between the two, or gcc adds them as a vector, by a slow way through the stack */
    uint64_t blocks;
};

struct heap_site {
    uint32_t stack;
    uint32_t tally;    /* where its last tally was, which saves a look-up if that is still its */
    bool has_new_peak; /* which is not yet written */
    bool has_changed;  /* it is listed in `changed` */
    struct heap_sum live;
    uint64_t written_live, peak;
    uint64_t at_peak, peak_number; /* what it held at that peak of the process */
};

/* What a thread allocated at a site since samples were last written. */
struct heap_tally {
    uint32_t site, thread;
    uint64_t time;
    struct heap_sum all;
    uint64_t temporary_blocks, temporary_seen;
};

struct heap_totals {
    VEC(struct heap_site) sites;
    VEC(struct heap_tally) tallies;
    struct map tally_numbers;
    uint32_t thread; /* one of the process's, for the samples that are of it as a whole */

    uint64_t live, written_live;
    u32_vec changed;                     /* sites whose `written_live` may be out of date */
    uint64_t changed_at, next_change_at; /* the last change; when those so far are to be written */

    uint64_t peak, peak_number, peak_time, written_peak_number;
    /* In the recording. No two peaks, or lists of what is not freed, are written with one time. */
    uint64_t next_peak_time, next_unfreed_time;
    bool has_written_unfreed;
};

struct heap_output {
    struct writer *writer;
    uint8_t events[ROLE_COUNT];          /* by role */
    uint32_t end_labels[HEAP_END_COUNT]; /* 0 until it is written in this recording */
    uint64_t epoch;
};

struct heap_output heap_output_begin(struct writer *writer, bool is_exact);

/* Where and when something happens to blocks. */
struct heap_moment {
    uint32_t site, thread;
    uint64_t time;
};

void heap_totals_count(struct heap_totals *totals, struct heap_moment at, struct heap_share share);
void heap_totals_count_temporary(struct heap_totals *totals, struct heap_moment at,
                                 struct heap_share share);
/* Takes that back, unless the count has been written since. */
void heap_totals_uncount_temporary(struct heap_totals *totals, struct heap_moment at,
                                   struct heap_share share);
/* Counts a temporary block that stands for itself, unless holding it would make a new peak. */
bool heap_totals_pass(struct heap_totals *totals, struct heap_moment at, uint64_t size);
/* These two write the changes of live bytes as they fall due. */
void heap_totals_hold(struct heap_totals *totals, const struct heap_output *output,
                      struct heap_moment at, struct heap_share share);
void heap_totals_release(struct heap_totals *totals, const struct heap_output *output,
                         struct heap_moment at, struct heap_share share);
void heap_totals_release_all(struct heap_totals *totals, const struct heap_output *output,
                             uint64_t time);

/* The sums and the changes so far. */
void heap_totals_write(struct heap_totals *totals, const struct heap_output *output);
/* The peaks that are new, and what is not freed. A recording may so get several of each for one
 * process; see recording/heap_peaks.h. */
void heap_totals_write_state(struct heap_totals *totals, struct heap_output *output, uint64_t time,
                             enum heap_end end);
/* For a new recording, in which what is held now is the first peak, of that thread. */
void heap_totals_restart(struct heap_totals *totals, uint32_t thread);
void heap_totals_free(struct heap_totals *totals);
