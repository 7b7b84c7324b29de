/* Time that the host of a virtual machine, or an interrupt, takes from a running thread. The timer
 * that takes samples goes on meanwhile, and the thread's own clock does not. */
#pragma once

#include "spin.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Only a difference means something, over a stretch in which the thread does not block. */
static inline double stolen_seconds(void) {
    char text[80] = "";
    double queued_ns = 0;
    int fd = open("/proc/thread-self/schedstat", O_RDONLY);
    if (read(fd, text, sizeof text - 1) > 0)
        sscanf(text, "%*s %lf", &queued_ns);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    double stolen = (double)now.tv_sec + ((double)now.tv_nsec - queued_ns) / 1e9 - thread_seconds();
    close(fd);
    return stolen;
}

static inline double stolen_since(double before) {
    double stolen = stolen_seconds() - before;
    return stolen > 0 ? stolen : 0;
}
