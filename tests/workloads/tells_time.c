/* Prints the time of day, in nanoseconds, before and after the second of three functions. */
#include "spin.h"

#include <stdio.h>

SPINNER(earlier)
SPINNER(between)
SPINNER(later)

static long long time_of_day(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(void) {
    earlier(0.03);
    long long before = time_of_day();
    between(0.03);
    long long after = time_of_day();
    later(0.03);
    printf("%lld %lld\n", before, after);
}
