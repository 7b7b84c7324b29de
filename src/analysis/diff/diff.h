/* Two programs compared, as a whole and function by function, from one run of each or several.
 * docs/internals/reporting.md gives the method. Arrays of two are indexed by enum diff_side, and
 * their amounts are sums over the side's runs. */
#pragma once

#include "analysis/caveats/caveats.h"
#include "analysis/diff/repeats.h"

#define NO_ROW UINT32_MAX
#define DIFF_DEFAULT_NOISE 0.15

struct diff_options {
    double noise;  /* the fraction by which the machine's speed may differ between two runs */
    bool by_share; /* judge shares, not amounts: for runs that did different amounts of work */
    bool ran_on_purpose;  /* the user named both commands, and knows that they differ */
    const char *names[2]; /* what to call each side, in place of its first file; or NULL */
};

/* One quantity on both sides, and the verdict on its change. */
struct compared {
    struct amount amounts[2];
    double low, high; /* the change's 95% interval; NAN where there is none */
    double margin;    /* half the interval of the difference, as a share of all; or NAN */
    bool significant; /* more than noise */
    bool is_certain;  /* by a test strict enough to be made again after each few runs */
};

enum row_measure {
    ROW_SELF,
    ROW_TOTAL,
    ROW_CHARGED, /* self, with the libraries that are charged to it; never the kernel */
    ROW_MEASURES,
};

/* A function of both builds, or of one. Clones of a function are one row. */
struct diff_row {
    const char *name, *module;
    const char *file; /* "" unless it takes that to tell functions of one name apart */
    struct compared by[ROW_MEASURES];
    bool seen[2]; /* in some stack */
    bool is_own, is_kernel;
    bool is_called; /* somewhere it is not inlined */
    bool has_moved; /* time only passed between it and its caller or callees, as by inlining */
};

/* A quantity of each run as a whole. */
struct diff_whole {
    struct compared compared;
    double deviations[2]; /* of one run, or NAN */
    bool is_known;        /* it was measured in every run */
    bool is_judged;       /* the runs are whole, and no filter leaves a part out */
};

enum whole_measure {
    WHOLE_EVENT, /* of the selected samples */
    WHOLE_CPU,   /* as the kernel counted it */
    WHOLE_ELAPSED,
    WHOLE_MEASURES,
};

struct diff {
    const struct selection *selections[2];
    struct diff_options options;
    const struct event_info *event;
    struct repeats repeats;
    struct diff_whole wholes[WHOLE_MEASURES];
    /* The event's whole, with counts of samples that allow for unequal weights. */
    struct amount effective[2];
    VEC(struct diff_row)
    rows;                /* those whose self is significant first, then by its change's size */
    uint32_t *row_of[2]; /* by function of each profile; NO_ROW if it has none */
    uint32_t cause;      /* the own row that explains most of the change, or NO_ROW */
    enum row_measure cause_measure;
    caveat_vec caveats;
    struct interner strings;
};

/* The event to compare where none was asked for, or NULL for the first that has samples. */
const char *diff_usual_event(const struct profile *old, const struct profile *new);
/* Fails if the selections' events do not compare. */
ERROR_RESULT struct error *diff_check(const struct selection *old, const struct selection *new);
/* Fails likewise. The diff starts as `{0}`, is freed by the caller in either case, and must not
 * outlive the selections. Their profiles must keep the samples of their inputs apart. */
ERROR_RESULT struct error *diff_make(const struct selection *old, const struct selection *new,
                                     struct diff_options options, struct diff *diff);
void diff_free(struct diff *diff);

static inline const struct amount *diff_all(const struct diff *diff) {
    return diff->wholes[WHOLE_EVENT].compared.amounts;
}

/* The weight in one run, on average. */
static inline double diff_mean(const struct diff *diff, const struct amount amounts[2],
                               enum diff_side side) {
    return (double)amounts[side].weight / (double)diff->repeats.count[side];
}

/* New less old, of the means or of the shares. */
double diff_rise(const struct diff *diff, const struct amount amounts[2]);
/* By what fraction that rose. Infinite if there was none. */
double diff_change(const struct diff *diff, const struct amount amounts[2]);
/* Likewise, but never by share. */
double diff_whole_change(const struct diff *diff, enum whole_measure measure);
/* Whether the elapsed time moved and the CPU time does not account for it. */
bool diff_shows_waiting(const struct diff *diff);
