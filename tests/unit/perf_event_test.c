/* Opens events on a stand-in for the driver of Apple's counters. */
#include "events/perf_event.h"
#include "unit.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>

/* Takes the place of the C library's. */
long syscall(long number, ...);

long syscall(long number, ...) {
    assert_int_equal(number, SYS_perf_event_open);
    va_list arguments;
    va_start(arguments, number);
    const struct perf_event_attr *attr = va_arg(arguments, const struct perf_event_attr *);
    va_end(arguments);
    if (attr->exclude_guest && attr->config == PERF_COUNT_HW_CPU_CYCLES)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    errno = attr->exclude_guest ? EINVAL : EOPNOTSUPP;
    return -1;
}

static void a_counter_that_cannot_see_guests_is_used(void **state) {
    assert_int_equal(perf_event_try(&(struct perf_event_attr){0}), 0);
}

static void guests_that_were_asked_for_are_not_left_out(void **state) {
    assert_int_equal(perf_event_try(&(struct perf_event_attr){.exclude_host = 1}), EOPNOTSUPP);
}

static void the_first_refusal_is_the_one_reported(void **state) {
    struct perf_event_attr attr = {.config = PERF_COUNT_HW_BUS_CYCLES};
    assert_int_equal(perf_event_try(&attr), EOPNOTSUPP);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_counter_that_cannot_see_guests_is_used),
        cmocka_unit_test(guests_that_were_asked_for_are_not_left_out),
        cmocka_unit_test(the_first_refusal_is_the_one_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
