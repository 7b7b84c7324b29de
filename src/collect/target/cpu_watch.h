/* Watches the whole system or a cgroup, CPU by CPU, while CPUs and processes come and go. */
#pragma once

#include "collect/recorder.h"

/* `{0}` is ready for use. */
struct cpu_watch {
    struct map online; /* for each watched CPU, which of its times online this is */
    uint64_t next_census;
    bool told_of_change;
};

ERROR_RESULT struct error *cpu_watch_start(struct cpu_watch *watch, struct recorder *recorder);
/* To be called a few times a second. False once the cgroup has been removed. */
bool cpu_watch_check(struct cpu_watch *watch, struct recorder *recorder);
void cpu_watch_free(struct cpu_watch *watch);
