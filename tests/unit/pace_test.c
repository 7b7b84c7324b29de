#include "base/clock.h"
#include "collect/sampler/pace.h"
#include "unit.h"

enum {
    KB = 1024,
    MB = 1024 * KB,
};

static struct pace pace_for(size_t ring, uint64_t rate, unsigned most) {
    return pace_plan(&(struct ring_layout){.sample_ring = ring, .stack_copy = FULL_STACK_COPY},
                     rate, most);
}

static void the_stack_copy_gives_way_before_the_rate(void **state) {
    struct pace pace = pace_for(8 * MB, 999, PACE_LEVEL_LIMIT);
    const uint32_t expected[][2] = {{FULL_STACK_COPY, 1}, {16 * KB, 1}, {8 * KB, 4}, {8 * KB, 32}};
    assert_int_equal(pace.count, 4);
    for (unsigned i = 0; i < pace.count; i++) {
        assert_int_equal(pace.levels[i].stack_copy, expected[i][0]);
        assert_int_equal(pace.levels[i].slowdown, expected[i][1]);
    }
}

static void a_ring_too_small_for_the_rate_starts_with_less_stack_unless_forbidden(void **state) {
    assert_int_equal(pace_for(512 * KB, 10000, PACE_LEVEL_LIMIT).levels[0].stack_copy, 8 * KB);
    assert_int_equal(pace_for(512 * KB, 10000, 1).levels[0].stack_copy, FULL_STACK_COPY);
}

static void each_level_holds_longer_than_the_one_before(void **state) {
    for (uint64_t seed = 0, round = 0; round < 2000; round++) {
        struct pace pace =
            pace_for(512 * KB << random_below(&seed, 8), 1 + random_below(&seed, 100000), 4);
        for (unsigned i = 1; i < pace.count; i++)
            assert_true(pace.levels[i].hold_ns > pace.levels[i - 1].hold_ns);
    }
}

static unsigned after_loss(struct pace *pace, uint64_t time, uint64_t lost) {
    return pace_adjust(pace,
                       &(struct backlog){time, .overflowed = true, .samples = 10000, .lost = lost});
}

static unsigned after_calm(struct pace *pace, uint64_t time) {
    return pace_adjust(pace, &(struct backlog){time});
}

static void loss_costs_a_level_and_each_return_takes_longer(void **state) {
    struct pace pace = pace_for(8 * MB, 999, PACE_LEVEL_LIMIT);
    assert_int_equal(after_loss(&pace, 0, 10), 0);
    assert_int_equal(after_loss(&pace, 0, 100), 1);
    assert_int_equal(after_loss(&pace, 0, 200), 2);
    assert_int_equal(after_calm(&pace, SECOND - 1), 2);
    assert_int_equal(after_calm(&pace, SECOND), 1);
    assert_int_equal(after_calm(&pace, 3 * SECOND - 1), 1);
    assert_int_equal(after_calm(&pace, 3 * SECOND), 0);
}

static void readers_come_with_the_samples_but_leave_half_the_cpus(void **state) {
    assert_int_equal(pace_readers(32, 999), 1);
    assert_int_equal(pace_readers(2, 100000), 1);
    assert_int_equal(pace_readers(256, 999), 16);
    assert_int_equal(pace_readers(8, 20000), 4);
    assert_int_equal(pace_readers(4096, 999), READER_LIMIT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stack_copy_gives_way_before_the_rate),
        cmocka_unit_test(a_ring_too_small_for_the_rate_starts_with_less_stack_unless_forbidden),
        cmocka_unit_test(each_level_holds_longer_than_the_one_before),
        cmocka_unit_test(loss_costs_a_level_and_each_return_takes_longer),
        cmocka_unit_test(readers_come_with_the_samples_but_leave_half_the_cpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
