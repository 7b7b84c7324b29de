/* Starts short processes, each with fork and exec. Usage: churn COUNT PER_SECOND
 * Each spins in brief_work for 0.3 ms of CPU time. A machine that cannot keep up takes longer. */
#include "spin.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

SPINNER(brief_work)

enum {
    MOST_AT_ONCE = 4
};

int main(int argc, char **argv) {
    if (argc < 3) {
        brief_work(0.0003);
        return 0;
    }
    long count = atol(argv[1]), step_ns = 1000000000 / atol(argv[2]);
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    for (long started = 0; started < count; started++) {
        if (started >= MOST_AT_ONCE)
            wait(NULL);
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
        next.tv_sec += (next.tv_nsec + step_ns) / 1000000000;
        next.tv_nsec = (next.tv_nsec + step_ns) % 1000000000;
        if (fork() == 0) {
            execl(argv[0], argv[0], (char *)NULL);
            _exit(1);
        }
    }
    while (wait(NULL) > 0)
        ;
    return 0;
}
