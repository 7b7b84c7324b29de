#include "analysis/diff/repeats.h"
#include "analysis/diff/student.h"

#include "unit.h"

#include <math.h>

enum {
    MOST_RUNS = 40,
    TRIALS = 4000,
};

static void assert_near(double value, double expected, double margin) {
    if (!(fabs(value - expected) <= margin))
        fail_msg("%g is not within %g of %g", value, margin, expected);
}

static void students_bounds_are_those_of_the_tables(void **state) {
    assert_near(student_bound(0.05, 1), 12.706, 0.001);
    assert_near(student_bound(0.05, 2), 4.303, 0.001);
    assert_near(student_bound(0.05, 5), 2.571, 0.001);
    assert_near(student_bound(0.01, 10), 3.169, 0.001);
    assert_near(student_bound(0.001, 30), 3.646, 0.001);
    assert_near(student_bound(0.05, 1000), 1.962, 0.001);
    assert_near(student_tails(-2.571, 5), 0.05, 0.0001);
    assert_near(student_tails(INFINITY, 3), 0, 1e-12);
}

static struct estimate estimate_of(size_t old, size_t new, bool is_paired, struct series series) {
    AUTO(repeats_free) struct repeats repeats = repeats_of_counts(old, new, is_paired);
    return repeats_estimate(&repeats, &series);
}

/* The differences are 1, 2 and 3: their mean is 2, and its error 1 / sqrt(3). */
static void pairs_are_judged_by_their_differences(void **state) {
    struct series series = {.values = {(double[]){100, 200, 300}, (double[]){101, 202, 303}}};
    struct estimate paired = estimate_of(3, 3, true, series);
    assert_near(paired.margin, 4.303 / sqrt(3), 0.001);
    assert_near(paired.low, 0.01, 1e-9);
    assert_near(paired.deviations[OLD], 100, 1e-9);
    assert_true(estimate_of(3, 3, false, series).chance > 0.9);
}

static void counts_that_agree_by_luck_prove_nothing(void **state) {
    struct series series = {.values = {(double[]){1, 1, 1}, (double[]){2, 2, 2}},
                            .least_variance = {1, 2}};
    assert_true(estimate_of(3, 3, true, series).chance > 0.3);
}

static void a_twentieth_of_the_time_shows_in_three_runs(void **state) {
    struct series series = {.values = {(double[]){800, 1000, 1300}, (double[]){50, 48, 55}}};
    assert_true(estimate_of(3, 3, true, series).chance < 0.004);
}

static double normal(uint64_t *seed) {
    double sum = 0;
    for (int i = 0; i < 12; i++)
        sum += (double)random_below(seed, 1000001) / 1e6;
    return sum - 6;
}

/* The machine's speed wanders, and one run in twenty is held up by a third. */
static void draw(uint64_t *seed, size_t count, double change, double values[2][MOST_RUNS]) {
    double speed = 0;
    for (size_t i = 0; i < 2 * count; i++) {
        enum diff_side side = (i + 1) / 2 % 2;
        speed = 0.9 * speed + 0.02 * normal(seed);
        values[side][i / 2] = exp(speed + 0.01 * normal(seed)) * (side == NEW ? 1 + change : 1) *
                              (random_below(seed, 20) ? 1 : 1.33);
    }
}

static void intervals_hold_the_truth_on_a_restless_machine(void **state) {
    uint64_t seed = 1;
    unsigned held = 0, alarms = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        size_t count = 6 + 2 * random_below(&seed, MOST_RUNS / 2 - 2);
        double change = trial % 2 ? 0.05 : 0, values[2][MOST_RUNS];
        draw(&seed, count, change, values);
        struct estimate estimate =
            estimate_of(count, count, true, (struct series){.values = {values[OLD], values[NEW]}});
        held += estimate.low <= change && change <= estimate.high;
        alarms += change == 0 && estimate.chance < 0.01;
    }
    assert_in_range(held, TRIALS * 94 / 100, TRIALS * 98 / 100);
    assert_in_range(alarms, 0, TRIALS / 2 / 100);
}

static void batches_of_any_sizes_have_intervals_that_hold(void **state) {
    uint64_t seed = 2;
    unsigned held = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        size_t counts[] = {1 + random_below(&seed, 8), 2 + random_below(&seed, 8)};
        double values[2][MOST_RUNS];
        for (enum diff_side side = OLD; side <= NEW; side++)
            for (size_t run = 0; run < counts[side]; run++)
                values[side][run] = (1 + side) * (1 + 0.05 * normal(&seed));
        struct estimate estimate = estimate_of(
            counts[OLD], counts[NEW], false, (struct series){.values = {values[OLD], values[NEW]}});
        held += estimate.low <= 1 && 1 <= estimate.high;
    }
    assert_in_range(held, TRIALS * 94 / 100, TRIALS * 98 / 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(students_bounds_are_those_of_the_tables),
        cmocka_unit_test(pairs_are_judged_by_their_differences),
        cmocka_unit_test(counts_that_agree_by_luck_prove_nothing),
        cmocka_unit_test(a_twentieth_of_the_time_shows_in_three_runs),
        cmocka_unit_test(intervals_hold_the_truth_on_a_restless_machine),
        cmocka_unit_test(batches_of_any_sizes_have_intervals_that_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
