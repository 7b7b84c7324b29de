/* Sums one process's allocations by stack, and writes them as samples. `{0}` is empty. */
#pragma once

#include "base/map.h"
#include "recording/writer.h"

struct heap_site {
    uint32_t stack, depth;
    uint32_t tally;    /* where its last tally was, which saves a look-up if that is still its */
    bool has_new_peak; /* which is not yet written */
    uint64_t live, peak;
    uint64_t at_peak, peak_number; /* what it held at that peak of the process */
};

/* What a thread allocated at a site since samples were last written. */
struct heap_tally {
    uint32_t site, thread;
    uint64_t time, bytes, blocks;
};

struct heap_totals {
    VEC(struct heap_site) sites;
    VEC(struct heap_tally) tallies;
    struct map tally_numbers;
    uint64_t live, peak, peak_number;
    uint64_t peak_time;
    uint32_t peak_thread;
    uint64_t written_peak_number;
    uint64_t next_peak_time; /* in the recording: no two peaks are written with one time */
};

struct heap_output {
    struct writer *writer;
    uint8_t events[ROLE_COUNT]; /* by role */
    uint64_t epoch;
};

struct heap_output heap_output_begin(struct writer *writer);

void heap_totals_count(struct heap_totals *totals, uint32_t site, uint32_t thread, uint64_t time,
                       uint64_t size);
void heap_totals_hold(struct heap_totals *totals, uint32_t index, uint32_t thread, uint64_t time,
                      uint64_t size);
void heap_totals_release(struct heap_totals *totals, uint32_t index, uint64_t size);

void heap_totals_write(struct heap_totals *totals, const struct heap_output *output);
/* Only those that are new. A recording may so get several for one process; see heap_peaks.h. */
void heap_totals_write_peaks(struct heap_totals *totals, const struct heap_output *output);
/* For a new recording, in which what is held now is the first peak, of that thread. */
void heap_totals_restart(struct heap_totals *totals, uint32_t thread);
void heap_totals_free(struct heap_totals *totals);
