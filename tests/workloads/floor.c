/* What sampling costs a thread. It does equal slices of work, with sampling off and on by turns,
 * and prints the median share of CPU time that sampling added.
 *
 * Usage: floor DEPTH [RESUME PAUSE]. The work runs under DEPTH bytes of stack. The two shell
 * commands steer a profiler. Without them it samples itself at 999 Hz in the cheapest way that the
 * kernel has: no stack, and no reader. */
#include "spin.h"

#include <alloca.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PAIRS = 11,
    STEPS = 16000000,
    RING = 256 << 10, /* holds all the samples */
};

static __attribute__((noinline)) double slice(void) {
    double began = thread_seconds();
    unsigned long state = 1;
    for (long i = 0; i < STEPS; i++) {
        state = state * 0x2545f491 + 1;
        __asm__ volatile("" : "+r"(state));
    }
    return thread_seconds() - began;
}

static int open_timer(void) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = 1000000000 / 999,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .disabled = 1,
        .exclude_kernel = 1,
    };
    int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    if (mmap(NULL, getpagesize() + RING, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED)
        exit(1);
    return fd;
}

static void turn(int timer, unsigned long request, const char *command) {
    if (timer >= 0 ? ioctl(timer, request, 0) : system(command))
        exit(1);
}

static int compare(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 4)
        return 2;
    size_t depth = atol(argv[1]) + 1;
    __asm__ volatile("" : : "r"(memset(alloca(depth), 1, depth)) : "memory");
    int timer = argc == 2 ? open_timer() : -1;
    double added[PAIRS];
    for (int i = 0; i < PAIRS; i++) {
        turn(timer, PERF_EVENT_IOC_DISABLE, argv[argc - 1]);
        double plain = slice();
        turn(timer, PERF_EVENT_IOC_ENABLE, argv[argc - 2]);
        added[i] = slice() / plain - 1;
    }
    qsort(added, PAIRS, sizeof *added, compare);
    printf("%f\n", added[PAIRS / 2]);
    return 0;
}
