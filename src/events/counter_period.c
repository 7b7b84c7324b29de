#include "events/counter_period.h"

#include "events/generic.h"

#include <string.h>

enum {
    LEAST_PERIOD = 101,
    REMEMBERED_COUNTERS = 1 << 16,
};

/* Occurrences for each cycle, in code that has a fair amount of them. */
static const double hardware_rates[] = {
    [PERF_COUNT_HW_CPU_CYCLES] = 1,
    [PERF_COUNT_HW_INSTRUCTIONS] = 1.5,
    [PERF_COUNT_HW_CACHE_REFERENCES] = 0.04,
    [PERF_COUNT_HW_CACHE_MISSES] = 0.005,
    [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = 0.3,
    [PERF_COUNT_HW_BRANCH_MISSES] = 0.005,
    [PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = 0.3,
    [PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = 0.5,
    [PERF_COUNT_HW_REF_CPU_CYCLES] = 1,
};

/* Accesses, then misses. */
static const double cache_rates[][2] = {
    [PERF_COUNT_HW_CACHE_L1D] = {0.5, 0.02},     [PERF_COUNT_HW_CACHE_L1I] = {0.5, 0.02},
    [PERF_COUNT_HW_CACHE_LL] = {0.01, 0.005},    [PERF_COUNT_HW_CACHE_DTLB] = {0.5, 0.005},
    [PERF_COUNT_HW_CACHE_ITLB] = {0.2, 0.002},   [PERF_COUNT_HW_CACHE_BPU] = {0.3, 0.005},
    [PERF_COUNT_HW_CACHE_NODE] = {0.005, 0.005},
};

static double usual_rate(const struct planned_event *event) {
    /* The upper half names a kind of core. */
    uint32_t code = (uint32_t)event->attr.config, cache = code & 0xff, result = code >> 16;
    if (event->attr.type == PERF_TYPE_HARDWARE && code < ARRAY_LEN(hardware_rates))
        return hardware_rates[code];
    if (event->attr.type == PERF_TYPE_HW_CACHE && cache < ARRAY_LEN(cache_rates))
        return cache_rates[cache][result == PERF_COUNT_HW_CACHE_RESULT_MISS];
    return event->per_cycle;
}

uint64_t counter_fixed_period(const struct planned_event *event, uint64_t hertz,
                              uint64_t frequency) {
    double rate = usual_rate(event);
    if (rate <= 0)
        return 0;
    uint64_t period = (uint64_t)(rate * (double)hertz / (double)frequency);
    return period > LEAST_PERIOD ? period : LEAST_PERIOD;
}

/* The interrupt handler reloads the counter before it fills in the sample. Linux 6.16 mended that,
 * but not for PEBS. */
bool counter_states_next_period(const struct perf_event_attr *attr, const char *cpu_model,
                                const char *kernel_release) {
    return attr->freq && event_is_hardware(attr) && strstr(cpu_model, "Intel") &&
           (attr->precise_ip || strverscmp(kernel_release, "6.16") < 0);
}

/* A counter's first period is the same as its second. */
uint64_t counter_elapsed_period(struct map *last_stated, uint64_t key, uint64_t stated) {
    if (last_stated->len >= REMEMBERED_COUNTERS)
        map_free(last_stated);
    struct map_entry *last = map_insert(last_stated, key, NULL);
    uint64_t elapsed = last->value ? last->value : stated;
    last->value = stated;
    return elapsed;
}
