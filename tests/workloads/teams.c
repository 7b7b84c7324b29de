/* Usage: teams STEPS SECONDS [take-turns]
 * Each step has a serial part of two units of SECONDS. Then two threads run the region of `share`
 * twice: for `first_half` with one and three units, and for `second_half` with half as much. With
 * "take-turns", the slow thread is another in each step. It prints what its own clocks saw. */
#include "stolen.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

SPINNER(prepare)
SPINNER(compute)

static double slowest, all; /* CPU time, summed over the regions */
static double stolen[2];    /* by thread, while it worked */

__attribute__((noinline)) void share(double unit, int slow) {
    double took[2];
#pragma omp parallel num_threads(2)
    {
        double stolen_before = stolen_seconds(), start = thread_seconds();
        compute(omp_get_thread_num() == slow ? 3 * unit : unit); /* the body */
        took[omp_get_thread_num()] = thread_seconds() - start;
        stolen[omp_get_thread_num()] += stolen_since(stolen_before);
    }
    slowest += took[0] > took[1] ? took[0] : took[1];
    all += took[0] + took[1];
}

__attribute__((noinline)) void first_half(double unit, int slow) {
    share(unit, slow);
    __asm__ volatile("# no tail call");
}

__attribute__((noinline)) void second_half(double unit, int slow) {
    share(unit / 2, slow);
    __asm__ volatile("# no tail call");
}

int main(int count, char **words) {
    /* The runtime starts here, and not within the first region. */
    volatile int threads = omp_get_max_threads();
    double start_up = thread_seconds();
    double unit = atof(words[2]), serial = 0, start = omp_get_wtime();
    for (int step = 0; step < atoi(words[1]); step++) {
        for (int half = 0; half < 2; half++) {
            double before = omp_get_wtime(), stolen_before = stolen_seconds();
            prepare(unit);
            stolen[0] += stolen_since(stolen_before);
            serial += omp_get_wtime() - before;
            (half ? second_half : first_half)(unit, count > 3 ? step % 2 : 1);
        }
    }
    printf("{\"serial\": %f, \"elapsed\": %f, \"imbalance\": %f, \"work\": %f, ", serial,
           omp_get_wtime() - start, 1 - all / 2 / slowest, all);
    printf("\"start_up\": %f, \"stolen\": %f}\n", start_up, stolen[0] + stolen[1]);
    return 0;
}
