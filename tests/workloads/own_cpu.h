/* A busy machine may leave two threads on one CPU for a whole run. Define _GNU_SOURCE first. */
#pragma once

#include <sched.h>

/* Empty if the calling thread may not use so many. */
static inline cpu_set_t nth_allowed_cpu(int nth) {
    cpu_set_t allowed, chosen;
    CPU_ZERO(&chosen);
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && nth-- == 0)
            CPU_SET(cpu, &chosen);
    return chosen;
}

static inline void stay_on_cpu(int nth) {
    cpu_set_t chosen = nth_allowed_cpu(nth);
    if (CPU_COUNT(&chosen))
        sched_setaffinity(0, sizeof chosen, &chosen);
}
