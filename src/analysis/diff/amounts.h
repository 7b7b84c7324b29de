/* Fills a diff's rows in from the calls of its two sides. */
#pragma once

#include "analysis/diff/diff.h"
#include "profile/call_walk.h"

/* What judging needs beyond the sums that the diff keeps. */
struct diff_evidence {
    stack_amount_vec entries[2]; /* in call order; with several runs, their owners are the inputs */
    /* The weight by row, measure and run; NULL unless the repeats have a spread. */
    float *weights[2];
    double *wholes[2]; /* by measure and run */
};

/* The evidence starts as `{0}`, and is freed by the caller in either case. */
ERROR_RESULT struct error *diff_add_amounts(struct diff *diff, struct diff_evidence *evidence);
void diff_evidence_free(struct diff_evidence *evidence);
/* Walks a side's calls once more. Their keys are the diff's rows, before those are sorted. */
void diff_walk(const struct diff *diff, const struct diff_evidence *evidence, enum diff_side side,
               const struct call_visitor *visitor);

/* Whether only one side sampled the kernel. It is left out of both then. */
bool diff_drops_kernel(const struct diff *diff);

static inline size_t evidence_index(const struct diff *diff, enum diff_side side, size_t row,
                                    enum row_measure measure) {
    return (row * ROW_MEASURES + measure) * diff->repeats.count[side];
}
