#include "recording/usage.h"
#include "unit.h"

static void parts_add_up_though_the_estimate_goes_back_and_forth(void **state) {
    const uint64_t totals[] = {12, 3, 11, 4, 15, 6, 20};
    struct usage given = {0}, sum = {0};
    for (size_t i = 0; i < ARRAY_LEN(totals); i++) {
        struct usage total = {.cpu_ns = totals[i], .duration_ns = 100 * (i + 1)}, part = total;
        usage_subtract(&part, &given);
        assert_int_equal(part.duration_ns, 100);
        usage_add(&sum, &part);
        usage_catch_up(&given, &total);
    }
    assert_int_equal(sum.cpu_ns, 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_add_up_though_the_estimate_goes_back_and_forth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
