#include "analysis/diff/gate.h"

#include "analysis/diff/verdicts.h"

#include <math.h>

#define SIZEABLE_SHARE 0.02
/* A function is known well enough once its change is, to this share of the whole. */
#define SETTLED_MARGIN 0.01

/* A function that was only renamed is new, and as much time has gone from one that is no more. */
static bool new_code_outweighs_gone(const struct diff *diff, double limit) {
    struct amount pooled[2] = {0};
    vec_for_each (row, &diff->rows) {
        if (row->seen[OLD] != row->seen[NEW] && !row->has_moved && !row->is_kernel) {
            amount_add(&pooled[OLD], row->by[ROW_SELF].amounts[OLD]);
            amount_add(&pooled[NEW], row->by[ROW_SELF].amounts[NEW]);
        }
    }
    return diff_change(diff, pooled) > limit && diff_part_changed(diff, pooled);
}

/* The kernel's functions vary too much one by one, and count only in the whole. Where a compiler
 * puts the samples among inlined library functions changes from build to build, so those count only
 * for the own code that they are charged to. */
static bool is_gated(const struct diff *diff, const struct diff_row *row,
                     enum row_measure measure) {
    bool applies = measure == ROW_CHARGED ? row->is_own : row->is_own || row->is_called;
    return applies && measure != ROW_TOTAL && !row->is_kernel &&
           amount_share(row->by[measure].amounts[NEW], diff_all(diff)[NEW]) >= SIZEABLE_SHARE;
}

enum row_measure diff_failing_measure(const struct diff *diff, uint32_t number, double limit) {
    const struct diff_row *row = &diff->rows.items[number];
    enum row_measure measure = 0;
    while (measure < ROW_MEASURES &&
           !(is_gated(diff, row, measure) && row->by[measure].significant &&
             diff_change(diff, row->by[measure].amounts) > limit))
        measure++;
    return measure;
}

const char *const whole_names[WHOLE_MEASURES] = {
    [WHOLE_EVENT] = "the total",
    [WHOLE_CPU] = "the CPU time",
    [WHOLE_ELAPSED] = "the elapsed time",
};

/* The largest rise that the runs leave room for. */
static double highest_change(const struct diff *diff, enum whole_measure measure) {
    double change = diff_whole_change(diff, measure);
    if (!repeats_have_spread(&diff->repeats))
        return (1 + change) * (1 + diff->options.noise) - 1;
    return isnan(diff->wholes[measure].compared.high) ? change
                                                      : diff->wholes[measure].compared.high;
}

/* A few samples of a program that mostly waits say nothing that the CPU time does not. */
static bool decides(const struct diff *diff, enum whole_measure measure) {
    return diff->wholes[measure].is_judged &&
           !(measure == WHOLE_EVENT && diff->event->flags & EVENT_CPU_TIME &&
             diff->wholes[WHOLE_CPU].is_judged);
}

/* Neither does the CPU time of such a program matter, until it is a noticeable part of the run. */
static bool is_negligible(const struct diff *diff, enum whole_measure measure) {
    const struct diff_whole *elapsed = &diff->wholes[WHOLE_ELAPSED];
    bool is_cpu_time =
        measure == WHOLE_CPU || (measure == WHOLE_EVENT && diff->event->flags & EVENT_CPU_TIME);
    return is_cpu_time && elapsed->is_judged &&
           amount_share(diff->wholes[WHOLE_CPU].compared.amounts[NEW],
                        elapsed->compared.amounts[NEW]) < SIZEABLE_SHARE;
}

static bool warn_if_open(struct diff *diff, double limit) {
    enum whole_measure worst = WHOLE_MEASURES;
    for (enum whole_measure measure = 0; measure < WHOLE_MEASURES; measure++)
        if (decides(diff, measure) && !is_negligible(diff, measure) &&
            highest_change(diff, measure) > limit &&
            (worst == WHOLE_MEASURES ||
             highest_change(diff, measure) > highest_change(diff, worst)))
            worst = measure;
    if (worst == WHOLE_MEASURES)
        return false;
    bool has_spread = repeats_have_spread(&diff->repeats);
    const char *hint = has_spread ? "more runs, or a quieter machine"
                                  : "several runs a side, as scorch compare makes them";
    double change = diff_whole_change(diff, worst);
    if (change > limit)
        caveats_add(&diff->caveats, "rise-within-noise", hint,
                    "the gate passes undecided: %s rose by %s, which is above the limit of %g%%, "
                    "but within the noise",
                    whole_names[worst], caveat_percent(change).text, 100 * limit);
    else
        caveats_add(&diff->caveats, "gate-undecided", hint,
                    "the gate passes undecided: the noise could hide a rise of %s in %s, and the "
                    "limit is %g%%",
                    caveat_percent(highest_change(diff, worst)).text, whole_names[worst],
                    100 * limit);
    return true;
}

struct diff_gate diff_gate(struct diff *diff, double limit) {
    struct diff_gate gate = {.limit = limit};
    for (enum whole_measure measure = 0; measure < WHOLE_MEASURES; measure++)
        gate.failing_wholes[measure] = diff->wholes[measure].compared.significant &&
                                       !is_negligible(diff, measure) &&
                                       diff_whole_change(diff, measure) > limit;
    bool new_code_counts = new_code_outweighs_gone(diff, limit);
    for (int is_own = 1; is_own >= 0; is_own--) {
        for (uint32_t i = 0; i < diff->rows.len; i++) {
            const struct diff_row *row = &diff->rows.items[i];
            if (row->is_own == is_own && (row->seen[OLD] || new_code_counts) &&
                !is_negligible(diff, WHOLE_EVENT) &&
                diff_failing_measure(diff, i, limit) != ROW_MEASURES)
                vec_push(&gate.failing_rows, i);
        }
    }
    gate.is_decided = diff_gate_fails(&gate) || !warn_if_open(diff, limit);
    return gate;
}

bool diff_gate_fails(const struct diff_gate *gate) {
    bool fails = gate->failing_rows.len;
    for (enum whole_measure measure = 0; measure < WHOLE_MEASURES; measure++)
        fails |= gate->failing_wholes[measure];
    return fails;
}

/* Comparisons with NAN are false, so a part that one side lacks is never within a threshold. */
static bool is_within(const struct compared *part, double threshold, bool is_gate) {
    return part->high < threshold && (is_gate || part->low > -threshold);
}

static bool is_beyond(const struct compared *part, double threshold) {
    return part->is_certain && !(part->low <= threshold && part->high >= -threshold);
}

bool diff_is_settled(const struct diff *diff, double threshold, bool is_gate) {
    if (!repeats_have_spread(&diff->repeats))
        return false;
    if (diff->cause != NO_ROW) {
        const struct compared *cause = &diff->rows.items[diff->cause].by[diff->cause_measure];
        bool has_risen = diff_rise(diff, cause->amounts) > 0;
        if (is_beyond(cause, threshold) && diff->rows.items[diff->cause].seen[OLD] &&
            (has_risen || !is_gate) &&
            amount_share(cause->amounts[has_risen], diff_all(diff)[has_risen]) >= SIZEABLE_SHARE &&
            diff->wholes[WHOLE_EVENT].compared.margin < 2 * threshold)
            return true;
    }
    for (enum whole_measure measure = 0; measure < WHOLE_MEASURES; measure++) {
        const struct compared *whole = &diff->wholes[measure].compared;
        if (!decides(diff, measure) || is_negligible(diff, measure))
            continue;
        if (measure == WHOLE_ELAPSED && is_beyond(whole, threshold) && diff_shows_waiting(diff) &&
            (whole->low > 0 || !is_gate))
            return true;
        if (!is_within(whole, threshold, is_gate) && !is_beyond(whole, threshold))
            return false;
    }
    if (is_negligible(diff, WHOLE_EVENT))
        return true;
    vec_for_each (row, &diff->rows) {
        for (enum row_measure measure = 0; measure < ROW_MEASURES; measure++) {
            const struct compared *part = &row->by[measure];
            bool is_open = part->significant || part->margin > fmax(SETTLED_MARGIN, threshold / 2);
            if (is_gated(diff, row, measure) && is_open && !is_within(part, threshold, is_gate) &&
                !is_beyond(part, threshold))
                return false;
        }
    }
    return true;
}
