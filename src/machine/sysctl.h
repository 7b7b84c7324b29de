/* The kernel settings that bear on profiling, and the commands that change them. */
#pragma once

#include <stdbool.h>

#define SYSCTL_PARANOID "perf_event_paranoid"
#define SYSCTL_SAMPLE_RATE "perf_event_max_sample_rate"
#define SYSCTL_POINTERS "kptr_restrict"
#define SYSCTL_WATCHDOG "nmi_watchdog"

struct sysctl {
    const char *name; /* after "kernel." */
    long long value;
};

long long sysctl_read(const char *name, long long fallback);

/* Shell text, with sudo unless we are root. The caller frees it. */
char *sysctl_command(struct sysctl setting, bool is_permanent);
/* Both commands, each on a line with a comment. */
char *sysctl_advice(struct sysctl setting);
