/* Usage: phases SERIAL PARALLEL
 * Plain threads. The first works alone for SERIAL seconds, and then two work until the first has had
 * PARALLEL seconds more. It prints what its own clock saw. */
#include "spin.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

SPINNER(alone)
SPINNER(together)

static atomic_bool is_over;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *help(void *nothing) {
    while (!is_over)
        together(0.001);
    return nothing;
}

int main(int count, char **words) {
    double start = now();
    alone(atof(words[1]));
    double serial = now() - start;
    pthread_t helper;
    pthread_create(&helper, NULL, help, NULL);
    together(atof(words[2]));
    is_over = 1;
    pthread_join(helper, NULL);
    printf("{\"serial\": %f, \"elapsed\": %f}\n", serial, now() - start);
    return 0;
}
