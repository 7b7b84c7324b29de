#include "analysis/diff/repeats.h"

#include "analysis/diff/student.h"
#include "analysis/imbalance.h"
#include "profile/time_of_day.h"

#include <math.h>
#include <sys/param.h>

#define INTERVAL_TAILS 0.05

struct start {
    uint64_t unix_ns;
    uint32_t input;
};

static int earliest_first(const void *a, const void *b) {
    const struct start *one = a, *other = b;
    return COMPARE(one->unix_ns, other->unix_ns) ?: COMPARE(one->input, other->input);
}

/* Gives each input its run, and returns when each run began. A job that was repeated has each rank
 * once in each run. The caller frees both. */
static u64_vec number_runs(const struct profile *profile, uint32_t **run_of) {
    AUTO_VEC VEC(struct start) starts = {0};
    for (uint32_t i = 0; i < profile->inputs.len; i++)
        vec_push(&starts,
                 (struct start){.unix_ns = profile->inputs.items[i].recording->run.started_unix_ns,
                                .input = i});
    vec_sort(&starts, earliest_first);
    bool has_ranks = profile_is_of_ranks(profile), is_one_run = profile_is_in_stretches(profile);
    AUTO(map_free) struct map times_seen = {0};
    u64_vec beginnings = {0};
    *run_of = memory_new(profile->inputs.len, sizeof **run_of);
    vec_for_each (start, &starts) {
        uint32_t rank =
            has_ranks ? (uint32_t)profile->inputs.items[start->input].recording->run.rank : 0;
        uint64_t run = is_one_run ? 0 : map_insert(&times_seen, rank, NULL)->value++;
        (*run_of)[start->input] = (uint32_t)run;
        if (run == beginnings.len)
            vec_push(&beginnings, start->unix_ns);
    }
    return beginnings;
}

/* Whether each pair began after both runs of the pair before it. */
static bool took_turns(const u64_vec *old, const u64_vec *new) {
    if (old->len != new->len)
        return false;
    for (size_t i = 1; i < old->len; i++)
        if (MIN(old->items[i], new->items[i]) <= MAX(old->items[i - 1], new->items[i - 1]))
            return false;
    return old->len > 1;
}

struct repeats repeats_of_counts(size_t old, size_t new, bool is_paired) {
    return (struct repeats){.count = {old, new},
                            .is_paired = is_paired,
                            .bounds = memory_new(old + new + 1, sizeof(double))};
}

struct repeats repeats_of(const struct profile *old, const struct profile *new) {
    uint32_t *run_of[2];
    AUTO_VEC u64_vec old_runs = number_runs(old, &run_of[OLD]);
    AUTO_VEC u64_vec new_runs = number_runs(new, &run_of[NEW]);
    struct repeats repeats =
        repeats_of_counts(old_runs.len, new_runs.len, took_turns(&old_runs, &new_runs));
    memcpy(repeats.run_of, run_of, sizeof run_of);
    return repeats;
}

void repeats_free(struct repeats *repeats) {
    free(repeats->run_of[OLD]);
    free(repeats->run_of[NEW]);
    free(repeats->bounds);
}

static double square(double number) {
    return number * number;
}

/* Of scales[NEW] times the new mean, less scales[OLD] times the old. */
struct uncertainty {
    double variance;
    unsigned freedom;
};

static struct uncertainty of_pairs(const struct series *series, const struct estimate *estimate,
                                   size_t count, const double scales[2]) {
    double sum = 0;
    for (size_t run = 0; run < count; run++)
        sum += square(scales[NEW] * (series->values[NEW][run] - estimate->means[NEW]) -
                      scales[OLD] * (series->values[OLD][run] - estimate->means[OLD]));
    return (struct uncertainty){.variance = sum / (double)((count - 1) * count),
                                .freedom = (unsigned)count - 1};
}

/* Welch's. A side with one run is taken to vary by the same fraction as the other. */
static struct uncertainty of_batches(const struct repeats *repeats, const struct estimate *estimate,
                                     const double scales[2]) {
    double sum = 0, spread_of_sum = 0;
    unsigned freedom = 0;
    for (enum diff_side side = OLD; side <= NEW; side++) {
        double count = (double)repeats->count[side], deviation = estimate->deviations[side];
        if (count == 1) {
            double other = estimate->means[!side];
            deviation = other > 0 ? estimate->deviations[!side] * estimate->means[side] / other : 0;
            freedom = (unsigned)repeats->count[!side] - 1;
        }
        double variance = square(scales[side] * deviation) / count;
        sum += variance;
        spread_of_sum += count > 1 ? square(variance) / (count - 1) : 0;
    }
    double most = (double)(repeats->count[OLD] + repeats->count[NEW] - 2);
    if (!freedom)
        freedom =
            (unsigned)(spread_of_sum > 0 ? fmax(1, fmin(square(sum) / spread_of_sum, most)) : most);
    return (struct uncertainty){.variance = sum, .freedom = freedom};
}

static struct uncertainty uncertainty_of(const struct repeats *repeats, const struct series *series,
                                         const struct estimate *estimate, const double scales[2]) {
    struct uncertainty found = repeats->is_paired
                                   ? of_pairs(series, estimate, repeats->count[OLD], scales)
                                   : of_batches(repeats, estimate, scales);
    double least = 0;
    for (enum diff_side side = OLD; side <= NEW; side++)
        least += square(scales[side]) * series->least_variance[side] / (double)repeats->count[side];
    double level = fmin(scales[OLD] * estimate->means[OLD], scales[NEW] * estimate->means[NEW]);
    double measured = found.variance;
    found.variance =
        fmax(measured, least) + (repeats->is_paired ? 0 : square(series->drift * level));
    /* The part that is known needs no allowance for being estimated from few runs. */
    double most = (double)(repeats->count[OLD] + repeats->count[NEW]);
    if (!repeats->is_paired && measured > 0)
        found.freedom = (unsigned)fmin(found.freedom * square(found.variance / measured), most);
    return found;
}

static double margin_of(const struct repeats *repeats, struct uncertainty uncertainty) {
    double *bound = &repeats->bounds[uncertainty.freedom];
    if (*bound == 0)
        *bound = student_bound(INTERVAL_TAILS, uncertainty.freedom);
    return *bound * sqrt(uncertainty.variance);
}

struct estimate repeats_estimate(const struct repeats *repeats, const struct series *series) {
    struct estimate estimate = {.low = NAN, .high = NAN};
    for (enum diff_side side = OLD; side <= NEW; side++) {
        size_t count = repeats->count[side];
        double sum = 0, squares = 0;
        for (size_t run = 0; run < count; run++)
            sum += series->values[side][run];
        estimate.means[side] = sum / (double)count;
        for (size_t run = 0; run < count; run++)
            squares += square(series->values[side][run] - estimate.means[side]);
        estimate.deviations[side] = count > 1 ? sqrt(squares / (double)(count - 1)) : (double)NAN;
    }
    double old = estimate.means[OLD], new = estimate.means[NEW];
    struct uncertainty apart = uncertainty_of(repeats, series, &estimate, (double[]){1, 1});
    estimate.margin = margin_of(repeats, apart);
    estimate.chance =
        old == new ? 1 : student_tails((new - old) / sqrt(apart.variance), apart.freedom);
    if (old <= 0 || new <= 0)
        return estimate;
    /* A ratio's error is about even in its logarithm. */
    struct uncertainty ratio =
        uncertainty_of(repeats, series, &estimate, (double[]){1 / old, 1 / new});
    /* Where one side takes many times as long, its spread swamps the difference, but not the ratio.
     * Between equal programs the two tests are as good as one. */
    estimate.chance =
        fmin(estimate.chance, student_tails(log(new / old) / sqrt(ratio.variance), ratio.freedom));
    double factor = exp(fmin(margin_of(repeats, ratio), log(1e6)));
    estimate.low = new / old / factor - 1;
    estimate.high = new / old *factor - 1;
    return estimate;
}
