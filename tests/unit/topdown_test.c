#include "unit.h"

#include "base/buffer.h"
#include "count/tally.h"
#include "fake_sysfs.h"

#include <inttypes.h>
#include <math.h>

#define INTEL(model, smt) (&(struct processor){"GenuineIntel", 6, model, smt})
#define AMD(family, model, smt) (&(struct processor){"AuthenticAMD", family, model, smt})
#define MEASURES(...)                                                                              \
    (&(measure_vec){(struct measure[]){__VA_ARGS__},                                               \
                    sizeof((struct measure[]){__VA_ARGS__}) / sizeof(struct measure)})
#define assert_near(a, b) assert_true(fabs((a) - (b)) < 1e-9)

/* `expected` is NAME=CONFIG for each event after cycles and instructions. */
static void assert_plan(const struct event_catalog *catalog, const struct processor *processor,
                        const char *expected) {
    AUTO_VEC planned_event_vec events = {0};
    AUTO(buffer_free) struct buffer text = {0};
    assert_ok(topdown_plan(catalog, processor, &events));
    for (size_t i = 2; i < events.len; i++)
        buffer_printf(&text, "%s%s=%" PRIx64, text.len ? " " : "", events.items[i].name,
                      (uint64_t)events.items[i].attr.config);
    assert_string_equal(buffer_string(&text), expected);
}

static void intel_gets_its_generations_events(void **state) {
    MACHINE(FAKE_INTEL);
    assert_plan(&catalog, INTEL(0x55, true),
                "skylake.retired=2c2 skylake.issued=10e skylake.recovery=10d skylake.front-end=19c "
                "skylake.one-thread-active=23c skylake.reference-cycles=13c");
    assert_plan(
        &catalog, INTEL(0x9e, false),
        "skylake.retired=2c2 skylake.issued=10e skylake.recovery=10d skylake.front-end=19c");
    assert_plan(&catalog, INTEL(0x6a, true),
                "icelake.slots=1a4 icelake.retired=2c2 icelake.front-end=19c icelake.back-end=2a4 "
                "icelake.dropped=100d icelake.clears=104010d");
    assert_plan(&catalog, INTEL(0x8f, true),
                "goldencove.slots=1a4 goldencove.retired=2c2 goldencove.front-end=19c "
                "goldencove.back-end=2a4 goldencove.dropped=10ad");
    static const unsigned like_lion_cove[][2] = {{6, 0xcc}, {6, 0xd5}, {6, 0xe5}, {18, 1}, {18, 3}};
    for (size_t i = 0; i < ARRAY_LEN(like_lion_cove); i++)
        assert_plan(&catalog,
                    &(struct processor){"GenuineIntel", like_lion_cove[i][0], like_lion_cove[i][1]},
                    "lioncove.slots=1a4 lioncove.retired=2c2 lioncove.front-end=19c "
                    "lioncove.back-end=2a4");
    assert_plan(&catalog, INTEL(0x4f, true),
                "branches=4 branch-misses=5 cache-references=2 cache-misses=3");
}

static void zen_4_and_5_are_told_from_zen_3(void **state) {
    MACHINE(FAKE_AMD);
    assert_plan(&catalog, AMD(0x19, 0x11, true),
                "zen4.retired=c1 zen4.dispatched=7aa zen4.front-end=1000001a0 "
                "zen4.back-end=100001ea0 zen4.other-thread=1000060a0");
    assert_plan(&catalog, AMD(0x1a, 0x44, false),
                "zen5.retired=c1 zen5.dispatched=7aa zen5.front-end=1000001a0 "
                "zen5.back-end=100001ea0");
    assert_plan(&catalog, AMD(0x19, 0x21, true),
                "branches=4 branch-misses=5 cache-references=2 cache-misses=3");
}

static void a_hybrid_gets_them_on_its_performance_cores(void **state) {
    MACHINE(FAKE_HYBRID);
    assert_ok(topdown_plan(&catalog, INTEL(0x97, true), &events));
    assert_int_equal(events.len, 7);
    for (size_t i = 0; i < events.len; i++) {
        assert_true(event_on_cpu(&events.items[i], 0, NULL));
        assert_int_equal(event_on_cpu(&events.items[i], 4, NULL), i < 2);
    }
}

static struct topdown assert_shares(const measure_vec *counts, double retiring, double bad,
                                    double front, double back) {
    const struct topdown_model *model = topdown_model_of(counts);
    assert_non_null(model);
    struct topdown topdown = topdown_of(model, counts, counts);
    assert_near(topdown.shares[SLOT_RETIRING], retiring);
    assert_near(topdown.shares[SLOT_BAD_SPECULATION], bad);
    assert_near(topdown.shares[SLOT_FRONT_END], front);
    assert_near(topdown.shares[SLOT_BACK_END], back);
    return topdown;
}

#define SKYLAKE                                                                                    \
    {"cycles", 0, 1000}, {"skylake.retired", 0, 1200}, {"skylake.issued", 0, 1400},                \
        {"skylake.recovery", 0, 25}, {                                                             \
        "skylake.front-end", 0, 600                                                                \
    }

static void skylake_has_four_slots_shared_between_its_threads(void **state) {
    struct topdown alone = assert_shares(MEASURES(SKYLAKE), 0.3, 0.075, 0.15, 0.475);
    assert_true(isnan(alone.shares[SLOT_OTHER_THREAD]));
    /* Alone for half of the time: 3,000 slots. */
    assert_shares(
        MEASURES(SKYLAKE, {"skylake.one-thread-active", 0, 5}, {"skylake.reference-cycles", 0, 10}),
        0.4, 0.1, 0.2, 0.3);
}

static void from_ice_lake_bad_speculation_is_the_rest(void **state) {
    assert_shares(MEASURES({"icelake.slots", 0, 1000}, {"icelake.retired", 0, 400},
                           {"icelake.front-end", 0, 220}, {"icelake.back-end", 0, 250},
                           {"icelake.dropped", 0, 20}, {"icelake.clears", 0, 10}),
                  0.4, 0.1, 0.2, 0.3);
    struct topdown over =
        assert_shares(MEASURES({"lioncove.slots", 0, 1000, 100}, {"lioncove.retired", 0, 500, 75},
                               {"lioncove.front-end", 0, 210}, {"lioncove.back-end", 0, 300}),
                      0.5, 0, 0.21, 0.3);
    assert_near(over.errors[SLOT_RETIRING], 0.01); /* the root of 75 + 0.25 * 100, in 1,000 */
}

static void zen_4_is_six_wide_and_zen_5_eight(void **state) {
    struct topdown zen4 =
        assert_shares(MEASURES({"cycles", 0, 100}, {"zen4.retired", 0, 180},
                               {"zen4.dispatched", 0, 240}, {"zen4.front-end", 0, 120},
                               {"zen4.back-end", 0, 150}, {"zen4.other-thread", 0, 90}),
                      0.3, 0.1, 0.2, 0.25);
    assert_near(zen4.shares[SLOT_OTHER_THREAD], 0.15);
    assert_shares(MEASURES({"cycles", 0, 100}, {"zen5.retired", 0, 200},
                           {"zen5.dispatched", 0, 240}, {"zen5.front-end", 0, 160},
                           {"zen5.back-end", 0, 400}),
                  0.25, 0.05, 0.2, 0.5);
    assert_null(topdown_model_of(MEASURES({"cycles", 0, 100}, {"zen5.retired", 0, 200})));
}

static size_t count_ratios(const measure_vec *measures) {
    AUTO_VEC ratio_vec ratios = ratios_find(measures);
    return ratios.len;
}

static void ratios_pair_only_what_covers_the_same(void **state) {
    assert_int_equal(count_ratios(MEASURES({"cpu-cycles:pp"}, {"instructions/period=9/"})), 1);
    assert_int_equal(count_ratios(MEASURES({"cycles"}, {"instructions:u", EVENT_NO_KERNEL})), 0);
    assert_int_equal(count_ratios(MEASURES({"cycles"}, {"instructions", EVENT_SOME_CORES})), 0);
    assert_int_equal(count_ratios(MEASURES({"cpu_core/cycles/"}, {"cpu_atom/instructions/"})), 0);
    assert_int_equal(count_ratios(MEASURES({"cpu_core/cycles/"}, {"cpu_core/instructions/"})), 1);
    assert_int_equal(count_ratios(MEASURES({"l1d-loads"}, {"L1-dcache-load-misses"})), 1);
}

static void counts_are_scaled_averaged_and_judged(void **state) {
    MACHINE(FAKE_INTEL, FAKE_UNCORE);
    assert_ok(
        events_parse(&catalog, "cycles,instructions,branches,r1,major-faults,reads", &events));
    AUTO(tally_free) struct tally tally = tally_of(&events);
    for (uint64_t run = 1; run <= 3; run++) {
        struct count counts[] = {{100 * run, 8, 8}, {100, 8, 2}, {0, 8, 8},
                                 {0, 8, 0},         {0, 8, 8},   {1 << 20, 8, 8}};
        tally_add(&tally, &(struct count_result){{counts, ARRAY_LEN(counts)}, 8});
    }
    const enum count_status statuses[] = {COUNT_EXACT,       COUNT_SCALED, COUNT_SILENT,
                                          COUNT_NOT_COUNTED, COUNT_EXACT,  COUNT_EXACT};
    for (size_t i = 0; i < ARRAY_LEN(statuses); i++)
        assert_int_equal(tally_status(&tally.events.items[i]), statuses[i]);
    assert_near(series_deviation(&tally.events.items[0].values), 100);
    assert_near(tally_counted_share(&tally.events.items[1]), 0.25);
    assert_near(tally_value(&tally.events.items[5]), 64);
    AUTO_VEC measure_vec measures = tally_measures(&tally);
    AUTO_VEC ratio_vec ratios = ratios_find(&measures);
    assert_near(ratio_value(ratios.items, &measures), 200.0 / 400);
    assert_true(isnan(measures.items[2].value) && isnan(measures.items[3].value));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intel_gets_its_generations_events),
        cmocka_unit_test(zen_4_and_5_are_told_from_zen_3),
        cmocka_unit_test(a_hybrid_gets_them_on_its_performance_cores),
        cmocka_unit_test(skylake_has_four_slots_shared_between_its_threads),
        cmocka_unit_test(from_ice_lake_bad_speculation_is_the_rest),
        cmocka_unit_test(zen_4_is_six_wide_and_zen_5_eight),
        cmocka_unit_test(ratios_pair_only_what_covers_the_same),
        cmocka_unit_test(counts_are_scaled_averaged_and_judged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
