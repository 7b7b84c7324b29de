/* One event to sample or count, as data. */
#pragma once

#include "events/pmu.h"
#include "recording/facts.h"

#include <linux/perf_event.h>

/* The event as one unit knows it, on that unit's CPUs. */
struct event_home {
    const struct pmu *pmu;
    uint32_t type;
    uint64_t config[CONFIG_WORDS];
    uint64_t leader_config; /* of an event of that unit that must lead its group, or 0 */
};

struct planned_event {
    const char *name;
    /* What to count: type, config and the exclude flags. The sampler fills in the rest. */
    struct perf_event_attr attr;
    uint64_t unit, flags; /* as in struct event_info */

    /* With none, `attr` opens on any CPU. Otherwise the event is the sum of these. */
    const struct event_home *homes;
    size_t home_count;

    uint64_t frequency, period; /* its own rate, in place of the plan's; or 0 */
    double per_cycle;           /* about how often it occurs, if it is not generic; or 0 */
    double scale;               /* turns a count into `scale_unit`; or 0 */
    const char *scale_unit;     /* or NULL */
    bool occurs_only_in_kernel;
    bool wants_most_precision;
    bool needs_slots_leader; /* one of Intel's top-down metrics */
    bool is_optional;        /* nobody named it, so it is left out where it does not work */
    bool lost_kernel_side;   /* for want of permission */
    bool is_dithered;        /* see dither.h */
    bool states_next_period; /* see counter_period.h */
};

typedef VEC(struct planned_event) planned_event_vec;

static inline uint64_t event_leader_on_cpu(const struct planned_event *event, uint32_t cpu) {
    for (size_t i = 0; i < event->home_count; i++)
        if (pmu_has_cpu(event->homes[i].pmu, cpu))
            return event->homes[i].leader_config;
    return 0;
}

static inline bool event_is_machine_wide(const struct planned_event *event) {
    return event->home_count && event->homes[0].pmu->is_machine_wide;
}

static inline void event_home_apply(const struct event_home *home, struct perf_event_attr *attr) {
    attr->type = home->type;
    attr->config = home->config[0];
    attr->config1 = home->config[1];
    attr->config2 = home->config[2];
}

/* False if the event does not exist on that CPU. Otherwise directs `attr`, unless it is NULL, to
 * the unit that counts there. */
static inline bool event_on_cpu(const struct planned_event *event, uint32_t cpu,
                                struct perf_event_attr *attr) {
    for (size_t i = 0; i < event->home_count; i++) {
        if (!pmu_has_cpu(event->homes[i].pmu, cpu))
            continue;
        if (attr)
            event_home_apply(&event->homes[i], attr);
        return true;
    }
    return !event->home_count;
}
