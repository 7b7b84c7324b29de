/* Three functions that spin for the given milliseconds of CPU time each. -DSHIFT moves the code,
 * and -DSECOND=NAME renames one function. */
#include <stdlib.h>
#include <time.h>

#ifndef SECOND
#define SECOND second
#endif

#define SPINNER(name, factor)                                                                      \
    __attribute__((noinline)) void name(long milliseconds) {                                       \
        for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)       \
            for (int i = 0; i < 300000; i++)                                                       \
                sink = sink * (factor) + 1;                                                        \
    }

static volatile unsigned long sink;

#ifdef SHIFT
SPINNER(unused, 9)
#endif
SPINNER(first, 3)
SPINNER(SECOND, 5)
SPINNER(third, 7)

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    first(atol(argv[1]));
    SECOND(atol(argv[2]));
    third(atol(argv[3]));
    return 0;
}
