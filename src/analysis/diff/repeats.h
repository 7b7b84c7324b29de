/* What several runs a side say about a change: the noise is measured, as their spread. Arrays of
 * two are indexed by enum diff_side. */
#pragma once

#include "profile/profile.h"

enum diff_side {
    OLD,
    NEW,
};

struct repeats {
    size_t count[2];     /* of runs. All the ranks of a job are one run */
    uint32_t *run_of[2]; /* by input; runs are numbered in the order in which they began */
    /* The sides took turns, so run N of each met the machine in the same state. */
    bool is_paired;
    double *bounds; /* of the 95% interval, by degrees of freedom; 0 until it is needed */
};

struct repeats repeats_of(const struct profile *old, const struct profile *new);
/* For runs that are known only by their number. */
struct repeats repeats_of_counts(size_t old, size_t new, bool is_paired);
void repeats_free(struct repeats *repeats);

/* One run has no spread, so it takes at least two on one side. */
static inline bool repeats_have_spread(const struct repeats *repeats) {
    return repeats->count[OLD] + repeats->count[NEW] > 2;
}

/* One quantity in every run. */
struct series {
    const double *values[2]; /* by run */
    /* The least variance of one value, from the chance of sampling. A few small counts can agree by
     * luck, and would then look exact. */
    double least_variance[2];
    /* The deviation, as a fraction, of what no repeat shows: where the sides did not take turns,
     * the machine may have changed between them. */
    double drift;
};

struct estimate {
    double means[2];
    double deviations[2]; /* of one run; NAN for a side with only one */
    double low, high;     /* the 95% interval of new over old, less 1; NAN if a mean is 0 */
    double margin;        /* half the 95% interval of new less old */
    double chance;        /* of a difference this large between equal programs */
};

/* The repeats must have a spread. */
struct estimate repeats_estimate(const struct repeats *repeats, const struct series *series);
