/* Two runs compared function by function. Arrays of two are indexed by enum diff_side. */
#pragma once

#include "analysis/caveats/caveats.h"

#define NO_ROW UINT32_MAX
#define DIFF_DEFAULT_NOISE 0.15

enum diff_side {
    OLD,
    NEW,
};

struct diff_options {
    double noise;  /* the fraction by which the machine's speed may differ between two runs */
    bool by_share; /* judge shares, not amounts: for runs that did different amounts of work */
};

/* A function of both builds, or of one. Clones of a function are one row. */
struct diff_row {
    const char *name, *module;
    const char *file; /* "" unless it takes that to tell functions of one name apart */
    struct amount self[2], total[2];
    bool seen[2];     /* in some stack */
    bool significant; /* the change in self is more than noise */
};

struct diff {
    const struct selection *selections[2];
    struct diff_options options;
    const struct event_info *event;
    struct amount all[2];
    struct amount
        effective[2];          /* the same, with counts of samples that allow for unequal weights */
    bool significant;          /* the change in all is more than noise */
    VEC(struct diff_row) rows; /* significant ones first, then by the size of the change */
    uint32_t *row_of[2];       /* by function of each profile; NO_ROW if it has none */
    caveat_vec caveats;
    struct interner strings;
};

/* Fails if the selections' events do not compare. */
ERROR_RESULT struct error *diff_check(const struct selection *old, const struct selection *new);
/* Fails likewise. The diff starts as `{0}`, is freed by the caller
 * in either case, and must not outlive the selections, neither of which is empty. */
ERROR_RESULT struct error *diff_make(const struct selection *old, const struct selection *new,
                                     struct diff_options options, struct diff *diff);
void diff_free(struct diff *diff);

/* By what fraction an amount, or its share, rose. Infinite if there was none. */
double diff_change(const struct diff *diff, const struct amount amounts[2]);

/* What rose significantly by more than a fraction. */
struct diff_gate {
    double limit;
    bool total_fails;
    u32_vec failing_rows; /* of the sizeable ones */
};

/* Adds a caveat if only the noise lets the total pass. The caller frees the rows. */
struct diff_gate diff_gate(struct diff *diff, double limit);

static inline bool diff_gate_fails(const struct diff_gate *gate) {
    return gate->total_fails || gate->failing_rows.len;
}
