/* How long the instances of each region took, and what the slowest did that typical ones did not.
 */
#pragma once

#include "profile/selection.h"

#define NO_FUNCTION_OF_CAUSE UINT32_MAX

enum cause_state {
    CAUSE_ON_CPU,
    CAUSE_OFF_CPU,
    CAUSE_UNSEEN, /* the time that no sample accounts for */
};

/* Times are means for one instance. */
struct slow_cause {
    enum cause_state state;
    /* The outermost function that typical instances are hardly ever in, or else the innermost own
     * one. Unseen time has none, nor has a preemption in usual code. */
    uint32_t function;
    uint32_t stack; /* of the slow instances, with its heaviest leaf; or 0 */
    double slow_ns, typical_ns;
    uint64_t samples; /* in the slow instances */
};

struct region_row {
    const struct region_kind *kind;
    size_t count, unfinished; /* the rest is of the whole instances, which `count` counts */
    uint64_t total_ns, p50_ns, p90_ns, p99_ns, max_ns;
    VEC(const struct region *) instances; /* the slowest first; marks are in the recorded order */
};
typedef VEC(struct region_row) region_row_vec;

/* Of the instances that begin in the selection's threads and times, and have one of its names. The
 * longest in total comes first, and marks come last. */
region_row_vec region_rows_make(const struct selection *selection);
void region_rows_free(region_row_vec *rows);

struct slow_instances {
    size_t count; /* 0 if none stands out */
    double slow_ns, typical_ns;
    bool has_waits;                /* were recorded, so time off the CPU has stacks */
    VEC(struct slow_cause) causes; /* of more time in the slow ones, the largest first */
};

/* Sets the slowest against the typical ones, which take less than twice the median. The slowest are
 * those of the filter, or else the slowest hundredth as far as they are not typical. All their
 * samples count, whatever the filter says of code. `ranks` are from code_ranks. */
struct slow_instances slow_instances_find(const struct selection *selection, const uint8_t *ranks,
                                          const struct region_row *row);
void slow_instances_free(struct slow_instances *slow);
