/* inherits EVENTS THREADS: opens that many disabled timers which threads inherit, as they would
 * those of other CPUs. Then starts and joins the threads one by one, and prints the seconds that
 * each took. */
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void *nothing(void *argument) {
    return argument;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof timer,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = 1000000,
                                    .disabled = 1,
                                    .inherit = 1,
                                    .exclude_kernel = 1};
    for (long left = atol(argv[1]); left > 0; left--) {
        if (syscall(SYS_perf_event_open, &timer, 0, 0, -1, 0) < 0) {
            perror("perf_event_open");
            return 1;
        }
    }
    long threads = atol(argv[2]);
    double began = seconds();
    for (long left = threads; left > 0; left--) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, nothing, NULL) != 0 || pthread_join(thread, NULL) != 0)
            return 1;
    }
    printf("%.9f\n", (seconds() - began) / (double)threads);
}
