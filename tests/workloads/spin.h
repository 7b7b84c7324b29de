/* Functions that burn a known amount of CPU time in user code, however busy the machine is. */
#pragma once

#include <time.h>

static inline double thread_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define SPINNER(name)                                                                              \
    __attribute__((noinline)) void name(double seconds) {                                          \
        for (double end = thread_seconds() + seconds; thread_seconds() < end;)                     \
            for (volatile int i = 0; i < 200000; i++)                                              \
                __asm__ volatile("# " #name);                                                      \
    }
