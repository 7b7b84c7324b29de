/* What ocount prints. */
#pragma once

#include "compat/oprofile/event_spec.h"
#include "count/tally.h"

#include <stdio.h>

enum count_split {
    SPLIT_NONE,
    SPLIT_THREAD,
    SPLIT_CPU,
};

/* One thread or CPU, or everything. */
struct counted_unit {
    uint32_t number;
    count_vec totals, recent; /* since the start, and in the last interval */
};

/* Fill in all but the last. */
struct count_table {
    const struct plan *plan;
    const event_spec_vec *specs; /* one for each of the plan's events */
    const char *target;          /* ends the title */
    enum count_split split;
    bool is_brief;
    FILE *out;
    VEC(struct counted_unit) units;
};

/* Takes the counts since the last call. */
void count_table_read(struct count_table *table, const struct counters *counters);
void count_table_print(struct count_table *table, uint64_t elapsed_ns, bool is_interval);
void count_table_free(struct count_table *table);
