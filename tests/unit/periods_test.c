#include "base/clock.h"
#include "collect/sampler/dither.h"
#include "events/counter_period.h"
#include "unit.h"

#include <math.h>

enum {
    NOMINAL = 1001001,
    SAMPLES = 1000,
};

/* The share of the kept samples that fall into the first quarter of a loop of that period. */
static double share_of_first_quarter(uint64_t seed, uint64_t loop) {
    struct dither dither;
    dither_init(&dither, seed);
    uint64_t period = dither_period(&dither, NOMINAL, 0), time = random_below(&seed, loop);
    unsigned early = 0;
    for (unsigned kept = 0; kept < SAMPLES; time += period) {
        if (dither_keeps(&dither, 7, period, NOMINAL)) {
            kept++;
            early += time % loop < loop / 4;
        }
    }
    return (double)early / SAMPLES;
}

static void no_draw_keeps_step_with_a_usual_rhythm(void **state) {
    const uint64_t loops[] = {NOMINAL, NOMINAL / 2, 2 * NOMINAL, 1000000, 500000, 250000,
                              100000,  2000000,     4000000,     976562,  2902494};
    for (size_t i = 0; i < ARRAY_LEN(loops); i++)
        for (uint64_t seed = 0; seed < 200; seed++)
            assert_true(fabs(share_of_first_quarter(seed, loops[i]) - 0.25) < 0.09);
}

static void few_draws_keep_step_even_with_a_rhythm_among_them(void **state) {
    unsigned wrong = 0;
    for (uint64_t seed = 0; seed < 1000; seed++)
        wrong += fabs(share_of_first_quarter(seed, 940000) - 0.25) > 0.05;
    assert_in_range(wrong, 1, 100);
}

static void each_thread_keeps_one_sample_for_each_nominal_period(void **state) {
    for (uint64_t seed = 0; seed < 50; seed++) {
        struct dither dither;
        dither_init(&dither, seed);
        uint64_t period = dither_period(&dither, NOMINAL, 0), taken[3] = {0}, kept[3] = {0};
        for (uint64_t order = seed, i = 0; i < 3000; i++) {
            uint64_t thread = random_below(&order, 3);
            taken[thread]++;
            kept[thread] += dither_keeps(&dither, thread, period, NOMINAL);
            assert_true(fabs((double)kept[thread] - (double)(taken[thread] * period) / NOMINAL) <
                        1.1);
        }
    }
}

static void at_the_kernels_limit_the_period_grows_and_all_is_kept(void **state) {
    struct dither dither;
    dither_init(&dither, 1);
    uint64_t period = dither_period(&dither, NOMINAL, MILLISECOND);
    assert_in_range(period, 1.03 * NOMINAL, 1.1 * NOMINAL);
    for (int i = 0; i < SAMPLES; i++)
        assert_true(dither_keeps(&dither, 7, period, NOMINAL));
}

static uint64_t period_at_3_ghz(uint32_t type, uint64_t config, double per_cycle) {
    struct planned_event event = {.attr = {.type = type, .config = config}, .per_cycle = per_cycle};
    return counter_fixed_period(&event, 3 * SECOND, 1000);
}

static void a_counter_has_a_fixed_period_if_its_rate_is_known(void **state) {
    const uint64_t of_second_kind_of_core = (uint64_t)8 << 32, read_misses = 1 << 16;
    assert_int_equal(period_at_3_ghz(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0), 3000000);
    assert_int_equal(period_at_3_ghz(PERF_TYPE_HARDWARE, of_second_kind_of_core, 0), 3000000);
    assert_int_equal(period_at_3_ghz(PERF_TYPE_HW_CACHE, read_misses, 0), 60000);
    assert_int_equal(period_at_3_ghz(PERF_TYPE_RAW, 0x2a4, 2), 6000000);
    assert_int_equal(period_at_3_ghz(PERF_TYPE_RAW, 0x2a4, 0), 0);
}

static void only_intel_states_the_next_period_and_lately_only_with_pebs(void **state) {
    struct perf_event_attr plain = {.type = PERF_TYPE_RAW, .freq = 1}, precise = plain;
    struct perf_event_attr fixed = {.type = PERF_TYPE_RAW}, faults = plain;
    precise.precise_ip = 2;
    faults.type = PERF_TYPE_SOFTWARE;
    const char *intel = "Intel(R) Xeon(R) Processor";
    assert_true(counter_states_next_period(&plain, intel, "6.8.0-45-generic"));
    assert_false(counter_states_next_period(&plain, intel, "6.16.0"));
    assert_true(counter_states_next_period(&precise, intel, "7.0.1"));
    assert_false(counter_states_next_period(&precise, "AMD EPYC 7B13", "6.8.0"));
    assert_false(counter_states_next_period(&fixed, intel, "6.8.0"));
    assert_false(counter_states_next_period(&faults, intel, "6.8.0"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_draw_keeps_step_with_a_usual_rhythm),
        cmocka_unit_test(few_draws_keep_step_even_with_a_rhythm_among_them),
        cmocka_unit_test(each_thread_keeps_one_sample_for_each_nominal_period),
        cmocka_unit_test(at_the_kernels_limit_the_period_grows_and_all_is_kept),
        cmocka_unit_test(a_counter_has_a_fixed_period_if_its_rate_is_known),
        cmocka_unit_test(only_intel_states_the_next_period_and_lately_only_with_pebs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
