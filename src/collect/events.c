#include "collect/events.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/perf_event.h"
#include "collect/refusal.h"
#include "collect/system.h"

#include <errno.h>

#define ATOM_PMU "/sys/bus/event_source/devices/cpu_atom"
#define PROBE_TIME (50 * MICROSECOND)
#define PROBE_PERIOD 100000000

struct planned_event event_timer(void) {
    return (struct planned_event){
        .name = "cpu-clock",
        .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK},
        .unit = UNIT_NANOSECONDS,
        .flags = EVENT_CPU_TIME,
    };
}

struct planned_event event_cycles(void) {
    return (struct planned_event){
        .name = "cycles",
        .attr = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES},
        .unit = UNIT_EVENTS,
        .flags = EVENT_CPU_TIME,
    };
}

void hybrid_cpus_read(struct hybrid_cpus *hybrid) {
    AUTO_FREE char *cpus = file_read_text(ATOM_PMU "/cpus");
    if (cpus && cpu_list_parse(cpus, &hybrid->atom_cpus))
        hybrid->atom_type = (uint32_t)file_read_number(ATOM_PMU "/type", 0);
}

void hybrid_cpus_direct(const struct hybrid_cpus *hybrid, uint32_t cpu,
                        struct perf_event_attr *attr) {
    if (attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE)
        return;
    vec_for_each (atom, &hybrid->atom_cpus)
        if (*atom == cpu && attr->config <= UINT32_MAX)
            attr->config |= (uint64_t)hybrid->atom_type << 32;
}

/* Drops the kernel's side if that is what stands in the way. Returns 0 or errno. */
static int try_event(struct planned_event *event) {
    struct perf_event_attr attr = event->attr;
    attr.disabled = 1;
    attr.sample_period = PROBE_PERIOD;
    int cause = perf_event_try(&attr);
    if ((cause == EACCES || cause == EPERM) && !attr.exclude_kernel && !attr.exclude_user) {
        event->attr.exclude_kernel = attr.exclude_kernel = 1;
        event->attr.exclude_hv = attr.exclude_hv = 1;
        cause = perf_event_try(&attr);
    }
    event->flags |= attr.exclude_kernel ? EVENT_NO_KERNEL : 0;
    event->flags |= attr.exclude_user ? EVENT_NO_USER : 0;
    return cause;
}

/* Some hypervisors offer a counter that stays at zero. */
static bool counts_nothing(struct perf_event_attr attr) {
    attr.read_format = PERF_COUNT_FORMAT;
    AUTO_CLOSE int fd = perf_event_open(&attr, (struct perf_scope){0, -1});
    if (fd < 0)
        return false;
    for (uint64_t end = clock_now() + PROBE_TIME; clock_now() < end;)
        ;
    /* It has not run at all if we are on the other kind of core. */
    struct perf_count count = perf_event_read(fd);
    return count.running_ns && !count.value;
}

static struct error *try_cycles(struct planned_event *cycles) {
    int cause = try_event(cycles);
    if (cause)
        return refusal_of_counters(cause);
    if (counts_nothing(cycles->attr))
        return error_wrap(refusal_of_counters(0), "the cycle counter opens but counts nothing");
    return NULL;
}

struct error *events_probe_cycles(void) {
    struct planned_event cycles = event_cycles();
    return try_cycles(&cycles);
}

static struct planned_event default_event(void) {
    struct planned_event event = event_cycles();
    struct error *err = try_cycles(&event);
    if (err) {
        event = event_timer();
        event.flags |= EVENT_FALLBACK;
    }
    error_free(err);
    return event;
}

struct error *events_choose(const struct plan *plan, planned_event_vec *events) {
    vec_for_each (event, &plan->events)
        vec_push(events, *event);
    if (!events->len)
        vec_push(events, default_event());
    vec_for_each (event, events) {
        int cause = try_event(event);
        if (cause)
            return refusal_of_event(event, cause);
    }
    return NULL;
}
