#include "analysis/diff/noise.h"

#include "unit.h"

static const struct diff_options usual = {.noise = DIFF_DEFAULT_NOISE};

static struct amount timed(uint64_t samples, uint64_t period) {
    return (struct amount){samples * period, samples};
}

static bool part_changed(uint64_t old, uint64_t old_all, uint64_t new, uint64_t new_all,
                         struct diff_options options) {
    return diff_part_is_significant((struct amount[]){timed(old, 1000), timed(new, 1000)},
                                    (struct amount[]){timed(old_all, 1000), timed(new_all, 1000)},
                                    options);
}

static bool total_changed(uint64_t old, uint64_t new) {
    return diff_total_is_significant((struct amount[]){timed(old, 1000), timed(new, 1000)}, usual);
}

static void drift_is_not_a_change_however_many_the_samples(void **state) {
    assert_false(part_changed(300000, 1000000, 324000, 1080000, usual));
    assert_false(part_changed(1000000, 1000000, 1080000, 1080000, usual));
    assert_false(total_changed(1000000, 1080000));
    assert_true(part_changed(300000, 1000000, 324000, 1080000, (struct diff_options){0}));
}

static void a_change_of_everything_is_not_drift(void **state) {
    assert_true(total_changed(3000, 4000));
    assert_true(part_changed(1500, 3000, 2000, 4000, usual));
    assert_true(part_changed(3000, 3000, 4000, 4000, usual));
}

static void a_change_is_blamed_on_the_function_that_changed(void **state) {
    assert_true(part_changed(1000, 2000, 3000, 4000, usual));
    assert_false(part_changed(1000, 2000, 1000, 4000, usual));
    assert_true(part_changed(0, 2000, 100, 2100, usual));
    assert_true(part_changed(100, 2000, 0, 1900, usual));
}

static void few_samples_prove_nothing(void **state) {
    assert_false(part_changed(1, 2000, 6, 2000, usual));
    assert_false(part_changed(0, 2000, 0, 2000, usual));
    assert_false(total_changed(5, 12));
}

static void rates_and_lengths_need_not_agree(void **state) {
    struct amount all[] = {timed(2000, 1000), timed(8000, 250)};
    assert_false(diff_total_is_significant(all, usual));
    assert_false(diff_part_is_significant((struct amount[]){timed(600, 1000), timed(2400, 250)},
                                          all, usual));
    struct diff_options shares = {DIFF_DEFAULT_NOISE, .by_share = true};
    assert_false(part_changed(600, 2000, 1800, 6000, shares));
    assert_true(part_changed(600, 2000, 2700, 6000, shares));
}

enum {
    FUNCTIONS = 200,
    SAMPLES = 3000,
    TRIALS = 200
};

/* Function 0 has three tenths of the time, times `slowdown`; the others thin out. */
static struct amount draw(uint64_t *seed, double slowdown, struct amount *parts) {
    struct amount all = {0};
    uint64_t samples = SAMPLES * (96 + random_below(seed, 9)) / 100;
    for (uint64_t i = 0; i < samples * (0.7 + 0.3 * slowdown); i++) {
        bool is_first = random_below(seed, 700 + 300 * slowdown) >= 700;
        size_t function =
            is_first ? 0 : 1 + random_below(seed, 1 + random_below(seed, FUNCTIONS - 1));
        amount_add(&parts[2 * function], timed(1, 1000));
        amount_add(&all, timed(1, 1000));
    }
    return all;
}

static void simulated_runs_raise_few_alarms_and_show_a_third(void **state) {
    uint64_t seed = 1;
    unsigned false_alarms = 0, found = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct amount parts[FUNCTIONS * 2] = {0};
        struct amount all[] = {draw(&seed, 1, parts + OLD), draw(&seed, 4 / 3.0, parts + NEW)};
        found += diff_part_is_significant(parts, all, usual);
        for (size_t function = 1; function < FUNCTIONS; function++)
            false_alarms += diff_part_is_significant(parts + 2 * function, all, usual);
    }
    assert_in_range(false_alarms, 0, TRIALS / 50);
    assert_in_range(found, TRIALS * 9 / 10, TRIALS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drift_is_not_a_change_however_many_the_samples),
        cmocka_unit_test(a_change_of_everything_is_not_drift),
        cmocka_unit_test(a_change_is_blamed_on_the_function_that_changed),
        cmocka_unit_test(few_samples_prove_nothing),
        cmocka_unit_test(rates_and_lengths_need_not_agree),
        cmocka_unit_test(simulated_runs_raise_few_alarms_and_show_a_third),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
