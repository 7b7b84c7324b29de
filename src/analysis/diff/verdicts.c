#include "analysis/diff/verdicts.h"

#include "analysis/diff/noise.h"
#include "base/clock.h"

#include <math.h>

/* The chances of a false alarm in either direction. A gate looks in one, so together they fail it
 * once in a hundred. The rows share theirs out by their shares, so a small one needs more proof. */
#define WHOLE_ALARM 0.004
#define ROWS_ALARM 0.008
#define NOMINAL_ALARM 0.05
/* What is certain leaves the alarms of ten looks at a growing series to the one last look. */
#define CERTAIN_PART 0.1

/* Between two batches of runs, as parts of the noise option: the drift of the machine's speed, and
 * that of one function against the rest. */
#define BATCH_DRIFT 0.1
#define SHARE_DRIFT 0.05
/* The machine's speed does not change how many bytes a program allocates. */
#define BYTES_NOISE 0.02

enum {
    EXACT_SAMPLES = 100000, /* what a count that is not sampled stands for in the test of counts */
};

/* One run's times can differ by this much however short it is. */
#define LEAST_TIME_CHANGE (10 * MILLISECOND)

bool diff_runs_are_whole(const struct diff *diff) {
    for (enum diff_side side = OLD; side <= NEW; side++)
        vec_for_each (input, &diff->selections[side]->profile->inputs)
            if (!input->recording->complete || input->recording->end.cause != END_EXITED ||
                input->recording->run.target_kind != TARGET_COMMAND)
                return false;
    return true;
}

static const struct profile_event *event_of(const struct diff *diff, enum diff_side side) {
    return &diff->selections[side]->profile->events.items[diff->selections[side]->event];
}

static bool is_exact(const struct event_info *event) {
    return event->role != ROLE_SAMPLED && event->unit != UNIT_NANOSECONDS &&
           !(event->flags & EVENT_ESTIMATED);
}

static uint64_t effective_samples(const struct profile_event *event, struct amount all) {
    if (is_exact(&event->info))
        return EXACT_SAMPLES;
    /* Waits are measured, but the running time between them is known to about a millisecond. */
    if (event_is_of_waits(&event->info) && event->info.unit == UNIT_NANOSECONDS)
        return 1 + all.weight / MILLISECOND;
    return event_effective_samples(event, all);
}

static struct diff_options assumed(const struct diff *diff) {
    struct diff_options options = diff->options;
    if (diff->event->unit == UNIT_BYTES)
        options.noise = fmin(options.noise, BYTES_NOISE);
    return options;
}

double diff_assumed_noise(const struct diff *diff) {
    return assumed(diff).noise;
}

bool diff_part_changed(const struct diff *diff, const struct amount part[2]) {
    if (!diff->effective[OLD].weight || !diff->effective[NEW].weight)
        return false;
    /* The test is of one run a side. */
    struct amount means[2], all[2];
    for (enum diff_side side = OLD; side <= NEW; side++) {
        means[side] = (struct amount){.weight = (uint64_t)diff_mean(diff, part, side)};
        all[side] =
            (struct amount){.weight = (uint64_t)ceil(diff_mean(diff, diff->effective, side)),
                            .samples = diff->effective[side].samples};
    }
    return diff_part_is_significant(means, all, assumed(diff));
}

static bool time_changed(const struct diff *diff, const struct amount times[2]) {
    double shorter = fmin((double)times[OLD].weight, (double)times[NEW].weight);
    double longer = fmax((double)times[OLD].weight, (double)times[NEW].weight);
    return longer > shorter * (1 + diff->options.noise) + (double)LEAST_TIME_CHANGE;
}

static void judge_single_runs(struct diff *diff) {
    diff->wholes[WHOLE_EVENT].compared.significant =
        diff->effective[OLD].weight && diff->effective[NEW].weight &&
        diff_total_is_significant(diff->effective, assumed(diff));
    for (enum whole_measure measure = WHOLE_CPU; measure < WHOLE_MEASURES; measure++) {
        struct diff_whole *whole = &diff->wholes[measure];
        whole->compared.significant =
            whole->is_judged && time_changed(diff, whole->compared.amounts);
    }
    /* What the kernel's functions cost varies several times over from run to run in a virtual
     * machine, which no assumption about the machine's speed covers. Its frames under a wait are
     * not a cost. */
    bool trusts_kernel = diff->event->role != ROLE_SAMPLED;
    vec_for_each (row, &diff->rows)
        for (struct compared *part = row->by; part < row->by + ROW_MEASURES; part++)
            part->significant = (trusts_kernel || !row->is_kernel) &&
                                (part->amounts[OLD].weight || part->amounts[NEW].weight) &&
                                diff_part_changed(diff, part->amounts);
}

/* `surprise` is the chance of the change over the chance that is allowed. */
static void set_verdict(struct compared *compared, const struct estimate *estimate, double whole,
                        double surprise) {
    compared->low = estimate->low;
    compared->high = estimate->high;
    compared->margin = whole > 0 ? estimate->margin / whole : 0;
    compared->significant = surprise < 1;
    compared->is_certain = surprise < CERTAIN_PART;
}

/* The weight of one sample, whose chance is the least noise that a side can have. */
static double grain_of(const struct diff *diff, enum diff_side side) {
    return (double)diff->effective[side].weight / fmax(1, (double)diff->effective[side].samples);
}

static void judge_whole(struct diff *diff, const struct diff_evidence *evidence,
                        enum whole_measure measure) {
    struct series series = {.drift = BATCH_DRIFT * diff->options.noise};
    for (enum diff_side side = OLD; side <= NEW; side++) {
        double grain = measure == WHOLE_EVENT ? grain_of(diff, side) : (double)MICROSECOND;
        series.values[side] = evidence->wholes[side] + measure * diff->repeats.count[side];
        series.least_variance[side] = grain * grain;
    }
    if (measure == WHOLE_EVENT)
        series.drift = BATCH_DRIFT * assumed(diff).noise;
    struct estimate estimate = repeats_estimate(&diff->repeats, &series);
    struct diff_whole *whole = &diff->wholes[measure];
    set_verdict(&whole->compared, &estimate, estimate.means[OLD],
                whole->is_judged ? estimate.chance / WHOLE_ALARM : 1);
    memcpy(whole->deviations, estimate.deviations, sizeof whole->deviations);
}

struct row_judge {
    const struct diff *diff;
    const struct diff_evidence *evidence;
    double *values[2]; /* room for a series */
};

static struct estimate estimate_part(const struct row_judge *judge, size_t row,
                                     enum row_measure measure, bool by_share) {
    const struct diff *diff = judge->diff;
    const struct amount *amounts = diff->rows.items[row].by[measure].amounts;
    struct series series = {.drift = (by_share ? SHARE_DRIFT : BATCH_DRIFT) * assumed(diff).noise};
    for (enum diff_side side = OLD; side <= NEW; side++) {
        const float *weights =
            judge->evidence->weights[side] + evidence_index(diff, side, row, measure);
        const double *wholes = judge->evidence->wholes[side];
        for (size_t run = 0; run < diff->repeats.count[side]; run++)
            judge->values[side][run] = (double)weights[run] / (by_share ? fmax(wholes[run], 1) : 1);
        series.values[side] = judge->values[side];
        double grain = grain_of(diff, side),
               rest = 1 - amount_share(amounts[side], diff_all(diff)[side]);
        double scale = by_share ? fmax(diff_mean(diff, diff_all(diff), side), 1) : 1;
        series.least_variance[side] =
            grain * (diff_mean(diff, amounts, side) * fmax(rest, 0) + grain) / (scale * scale);
    }
    return repeats_estimate(&diff->repeats, &series);
}

/* The machine's speed moves all functions together, and so hides in their amounts a change that
 * their shares show clearly. But a share also rises when the rest gets faster, so it counts only if
 * the amounts say that this part moved, and more than the rest did. */
static bool share_tells(const struct diff *diff, const struct estimate *amount,
                        const struct estimate *share) {
    double rise = amount->means[NEW] - amount->means[OLD];
    double old_rest = diff_mean(diff, diff_all(diff), OLD) - amount->means[OLD];
    double rest_rise = diff_rise(diff, diff_all(diff)) - rise;
    return amount->chance < NOMINAL_ALARM && rise * (share->means[NEW] - share->means[OLD]) > 0 &&
           fabs(rise) * old_rest > fabs(rest_rise) * amount->means[OLD];
}

static double share_in_both(const struct diff *diff, const struct amount amounts[2]) {
    return (amount_share(amounts[OLD], diff_all(diff)[OLD]) +
            amount_share(amounts[NEW], diff_all(diff)[NEW])) /
           2;
}

static void judge_part(const struct row_judge *judge, size_t row, enum row_measure measure,
                       double alarm) {
    const struct diff *diff = judge->diff;
    struct compared *part = &diff->rows.items[row].by[measure];
    double allowed = alarm * share_in_both(diff, part->amounts);
    if (allowed <= 0)
        return;
    struct estimate share = estimate_part(judge, row, measure, true);
    if (diff->options.by_share) {
        set_verdict(part, &share, 1, share.chance / allowed);
        return;
    }
    struct estimate amount = estimate_part(judge, row, measure, false);
    double chance = fmin(amount.chance, share_tells(diff, &amount, &share) ? share.chance : 1);
    set_verdict(part, &amount, diff_mean(diff, diff_all(diff), OLD), 2 * chance / allowed);
}

static void judge_repeats(struct diff *diff, const struct diff_evidence *evidence) {
    for (enum whole_measure measure = 0; measure < WHOLE_MEASURES; measure++)
        judge_whole(diff, evidence, measure);
    const size_t *runs = diff->repeats.count;
    AUTO_FREE double *room = memory_new(runs[OLD] + runs[NEW], sizeof *room);
    struct row_judge judge = {
        .diff = diff, .evidence = evidence, .values = {room, room + runs[OLD]}};
    /* Totals add up to the mean depth of a stack. Those along one stack are mostly one test, so
     * they share out less than that. */
    double depth = 0;
    vec_for_each (row, &diff->rows)
        depth += share_in_both(diff, row->by[ROW_TOTAL].amounts);
    for (size_t row = 0; row < diff->rows.len; row++)
        for (enum row_measure measure = 0; measure < ROW_MEASURES; measure++)
            judge_part(&judge, row, measure,
                       ROWS_ALARM / (measure == ROW_TOTAL ? sqrt(fmax(depth, 1)) : 1));
}

static void leave_unmeasured(struct compared *compared) {
    compared->low = compared->high = compared->margin = NAN;
}

void diff_judge(struct diff *diff, const struct diff_evidence *evidence) {
    bool is_filtered = diff->selections[OLD]->filtered || diff->selections[NEW]->filtered;
    for (enum whole_measure measure = 0; measure < WHOLE_MEASURES; measure++) {
        struct diff_whole *whole = &diff->wholes[measure];
        whole->is_judged = !diff->options.by_share && whole->is_known &&
                           (measure == WHOLE_EVENT || (diff_runs_are_whole(diff) && !is_filtered));
        whole->deviations[OLD] = whole->deviations[NEW] = NAN;
        leave_unmeasured(&whole->compared);
    }
    vec_for_each (row, &diff->rows)
        for (enum row_measure measure = 0; measure < ROW_MEASURES; measure++)
            leave_unmeasured(&row->by[measure]);
    for (enum diff_side side = OLD; side <= NEW; side++) {
        diff->effective[side] = diff_all(diff)[side];
        diff->effective[side].samples =
            effective_samples(event_of(diff, side), diff_all(diff)[side]);
    }
    if (repeats_have_spread(&diff->repeats))
        judge_repeats(diff, evidence);
    else
        judge_single_runs(diff);
}
