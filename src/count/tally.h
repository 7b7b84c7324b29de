/* The counts of one or more runs: scaled, averaged, and judged. */
#pragma once

#include "count/run.h"
#include "events/ratios.h"

/* `{0}` has no values yet. */
struct series {
    uint64_t count;
    double mean, squares;
};

/* The standard deviation of the values; NAN for fewer than two. */
double series_deviation(const struct series *series);

enum count_status {
    COUNT_EXACT,
    COUNT_SCALED,      /* an estimate, from the part of the time in which it had a counter */
    COUNT_SILENT,      /* it had a hardware counter, which stayed at zero */
    COUNT_NOT_COUNTED, /* it never got a counter */
};

struct event_tally {
    const struct planned_event *event;
    struct series values; /* in the event's unit */
    struct count sum;     /* as the kernel gave it, over all runs */
};

struct tally {
    VEC(struct event_tally) events;
    struct series elapsed_ns, user_ns, system_ns;
};

struct tally tally_of(const planned_event_vec *events);
void tally_add(struct tally *tally, const struct count_result *result);
void tally_free(struct tally *tally);

enum count_status tally_status(const struct event_tally *tally);
/* The mean; NAN if it was not counted. */
double tally_value(const struct event_tally *tally);
/* The part of the time in which it had a counter. */
double tally_counted_share(const struct event_tally *tally);
/* One for each event; a silent one is not known. The caller frees them. */
measure_vec tally_measures(const struct tally *tally);
