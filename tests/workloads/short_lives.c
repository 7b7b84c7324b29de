/* short_lives COUNT: forks that many children, one at a time. Each spends about 0.3 ms in
 * `opening`, then as long in `early` and in `late`. After every tenth the parent spends 6 ms in
 * `between`, and at the end 0.3 s in `afterwards`. Prints the seconds that the last four took by
 * their own clocks.
 */
#include "spin.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Reading the clock is a system call, so these read it only twice. */
#define COUNTER(name)                                                                              \
    __attribute__((noinline)) double name(double rounds) {                                         \
        double began = thread_seconds();                                                           \
        for (unsigned long left = (unsigned long)rounds, value = 1; left; left--)                  \
            __asm__ volatile("# " #name : "=r"(value) : "0"(value * value));                       \
        return thread_seconds() - began;                                                           \
    }

COUNTER(calibrate)
COUNTER(opening)
COUNTER(early)
COUNTER(late)
COUNTER(between)
COUNTER(afterwards)

int main(int argc, char **argv) {
    double *shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    double second = 1e7 / calibrate(1e7), own = 0;
    for (long left = argc > 1 ? atol(argv[1]) : 0; left > 0; left--) {
        if (fork() == 0) {
            opening(0.0003 * second);
            double sooner = early(0.0003 * second), later = late(0.0003 * second);
            shared[0] += sooner;
            shared[1] += later;
            _exit(0);
        }
        wait(NULL);
        own += left % 10 ? 0 : between(0.006 * second);
    }
    printf("{\"early\": %f, \"late\": %f, \"between\": %f, \"afterwards\": %f}\n", shared[0],
           shared[1], own, afterwards(0.3 * second));
}
