/* The columns of figures in a report: an event each, in the unit that VTune gives it. */
#pragma once

#include "compat/vtune/grid.h"
#include "profile/selection.h"

struct metric {
    const char *title;
    enum figure_kind kind;
    struct selection selection;
    double scale; /* from a weight to the unit */
};

/* Rows are in the order of the first. */
struct metrics {
    VEC(struct metric) list;
    struct arena arena;
};

/* CPU time, then waits and allocations if they were recorded. They borrow from `like`. */
struct metrics metrics_usual(const struct selection *like);
/* The count of every event that was sampled. */
struct metrics metrics_of_events(const struct selection *like);
void metrics_free(struct metrics *metrics);
/* NULL if there is none. */
const struct metric *metrics_find(const struct metrics *metrics, enum event_role role);

static inline double metric_total(const struct metric *metric) {
    return (double)metric->selection.total.weight * metric->scale;
}
