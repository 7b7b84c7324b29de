#include "events/check.h"

#include "base/clock.h"
#include "base/file.h"
#include "events/names.h"
#include "events/perf_event.h"
#include "events/refusal.h"
#include "machine/system.h"

#include <errno.h>

#define TRIAL_TIME (50 * MICROSECOND)
#define TRIAL_PERIOD 100000000

enum {
    MHZ_STEP = 500,
    USUAL_MHZ = 3000,
};

struct planned_event event_timer(void) {
    return (struct planned_event){
        .name = "cpu-clock",
        .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK},
        .unit = UNIT_NANOSECONDS,
        .flags = EVENT_CPU_TIME,
    };
}

struct planned_event *events_shared_timer(planned_event_vec *events) {
    if (!events->len)
        vec_push(events, event_timer());
    return events->items;
}

static struct planned_event event_cycles(void) {
    return (struct planned_event){
        .name = "cycles",
        .attr = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES},
        .unit = UNIT_EVENTS,
        .flags = EVENT_CPU_TIME,
    };
}

/* One way to open an event. */
struct attempt {
    struct perf_event_attr attr;
    struct perf_scope scope;
};

static struct attempt attempt_at(const struct planned_event *event, size_t home,
                                 enum event_use use) {
    struct attempt attempt = {event->attr, {0, -1}};
    attempt.attr.disabled = 1;
    attempt.attr.sample_period = use == TO_SAMPLE ? TRIAL_PERIOD : 0;
    if (!event->home_count)
        return attempt;
    const struct pmu *pmu = event->homes[home].pmu;
    event_home_apply(&event->homes[home], &attempt.attr);
    attempt.scope =
        (struct perf_scope){pmu->is_machine_wide ? -1 : 0, pmu->cpu_count ? (int)pmu->cpus[0] : -1};
    return attempt;
}

/* 0 or errno. */
static int try_attempt(struct attempt attempt) {
    AUTO_CLOSE int fd = perf_event_open(&attempt.attr, attempt.scope);
    return fd < 0 ? errno : 0;
}

static bool is_forbidden(int cause) {
    return cause == EACCES || cause == EPERM;
}

/* Tries it as precisely as it may be, and drops the kernel's side if that stands in the way. */
static int try_home(struct planned_event *event, size_t home, enum event_use use) {
    struct perf_event_attr *attr = &event->attr;
    int cause = try_attempt(attempt_at(event, home, use));
    bool drops_kernel = is_forbidden(cause) && !attr->exclude_kernel && !attr->exclude_user &&
                        !event->occurs_only_in_kernel && !event_is_machine_wide(event);
    struct planned_event lesser = *event;
    if (drops_kernel) {
        lesser.lost_kernel_side = true;
        lesser.attr.exclude_kernel = lesser.attr.exclude_hv = 1;
    }
    int lesser_cause = drops_kernel ? try_attempt(attempt_at(&lesser, home, use)) : cause;
    while (lesser_cause && event->wants_most_precision && lesser.attr.precise_ip) {
        lesser.attr.precise_ip--;
        lesser_cause = try_attempt(attempt_at(&lesser, home, use));
    }
    if (!lesser_cause)
        *event = lesser;
    /* A unit that cannot tell the two sides apart finds the lesser event invalid. */
    return lesser_cause == EINVAL && attr->type >= PERF_TYPE_MAX ? cause : lesser_cause;
}

/* Finds the part of the request that the kernel does not take. */
static struct error *explain_unsupported(const struct planned_event *event, enum event_use use) {
    struct attempt attempt = attempt_at(event, 0, use), cycles = {event_cycles().attr, {0, -1}};
    if (is_forbidden(try_attempt(attempt)) && !attempt.attr.exclude_user)
        attempt.attr.exclude_kernel = attempt.attr.exclude_hv = 1;
    attempt.attr.precise_ip = 0;
    if (event->attr.precise_ip && !try_attempt(attempt))
        return error_hint(error_new("this processor cannot give it that precision"),
                          "fewer p's in the modifier, or :P for as many as it allows");
    attempt.attr.sample_period = 0;
    if (use == TO_SAMPLE && !try_attempt(attempt))
        return error_hint(error_new("it can be counted, but not sampled"), "scorch stat -e %s",
                          event->name);
    attempt.attr.exclude_user = attempt.attr.exclude_kernel = attempt.attr.exclude_hv = 0;
    if (!try_attempt(attempt))
        return error_hint(error_new("its unit cannot tell user code from the kernel"),
                          "the same event without :u or :k");
    cycles.attr.exclude_kernel = cycles.attr.exclude_hv = cycles.attr.disabled = 1;
    bool is_of_core = event_is_hardware(&event->attr) && event->attr.type < PERF_TYPE_MAX;
    int no_cycles = is_of_core ? try_attempt(cycles) : 0;
    if (!no_cycles)
        return error_hint(error_new("this machine does not have it"),
                          "`scorch events` lists those that work here");
    struct error *err = refusal_of_counters(no_cycles);
    return error_hint(err, "-e cpu-clock, which is the timer, or another from `scorch events`\n%s",
                      err->hint);
}

static struct error *explain(const struct planned_event *event, enum event_use use, int cause) {
    if (is_forbidden(cause) && event_is_machine_wide(event))
        return refusal_of_cpus(cause);
    if (is_forbidden(cause) && event->occurs_only_in_kernel)
        return error_wrap(refusal_of_kernel_samples(), "it occurs only in the kernel");
    if (cause == ENOENT || cause == ENODEV || cause == EOPNOTSUPP || cause == EINVAL)
        return explain_unsupported(event, use);
    return refusal_cause_for_event(event, cause);
}

static struct error *refuse_on_principle(const struct planned_event *event, enum event_use use) {
    if (event->needs_slots_leader)
        return error_hint(error_new("the kernel gives it only to a group that `slots` leads"),
                          "-A uarch, which measures the same with ordinary counters");
    if (event_is_machine_wide(event) && use == TO_SAMPLE)
        return error_hint(error_new("it belongs to the whole machine, and to no code"),
                          "scorch stat -a -e %s", event->name);
    return NULL;
}

static int try_homes(struct planned_event *event, enum event_use use, struct arena *arena) {
    struct event_home *working = arena_new(arena, event->home_count * sizeof *working);
    size_t count = 0;
    int cause = 0;
    for (size_t i = 0; i < event->home_count; i++) {
        int own_cause = try_home(event, i, use);
        if (own_cause)
            cause = own_cause;
        else
            working[count++] = event->homes[i];
    }
    if (!count || (cause && event_is_machine_wide(event)))
        return cause;
    if (cause)
        event->flags = (event->flags & ~(uint64_t)EVENT_CPU_TIME) | EVENT_SOME_CORES;
    event->homes = working;
    event->home_count = count;
    return 0;
}

/* What it counts while we spin. Zeros if it does not open, or we are on the other kind of core. */
static struct perf_count count_briefly(const struct planned_event *event, uint64_t ns) {
    struct attempt attempt = attempt_at(event, 0, TO_COUNT);
    attempt.attr.disabled = 0;
    attempt.attr.read_format = PERF_COUNT_FORMAT;
    AUTO_CLOSE int fd = perf_event_open(&attempt.attr, (struct perf_scope){0, -1});
    if (fd < 0)
        return (struct perf_count){0};
    for (uint64_t end = clock_now() + ns; clock_now() < end;)
        ;
    return perf_event_read(fd);
}

bool event_is_silent(const struct planned_event *event) {
    struct perf_count count = count_briefly(event, TRIAL_TIME);
    return count.running_ns && !count.value;
}

/* No program runs without causing these. Some hypervisors offer counters that stay at zero. */
static bool must_occur(const struct perf_event_attr *attr) {
    uint32_t code = (uint32_t)attr->config;
    return attr->type == PERF_TYPE_HARDWARE && !attr->exclude_host && !attr->exclude_user &&
           (code == PERF_COUNT_HW_CPU_CYCLES || code == PERF_COUNT_HW_INSTRUCTIONS ||
            code == PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
}

struct error *event_check(struct planned_event *event, enum event_use use, struct arena *arena) {
    struct error *err = refuse_on_principle(event, use);
    if (err)
        return err;
    if (use == TO_COUNT)
        event->attr.precise_ip = 0;
    else if (event->wants_most_precision)
        event->attr.precise_ip = 3;
    int cause = event->home_count ? try_homes(event, use, arena) : try_home(event, 0, use);
    if (cause)
        return explain(event, use, cause);
    /* A timer's count takes no notice of the modes; only its samples do. */
    if (use == TO_COUNT && event_is_timer(&event->attr)) {
        if (event->attr.exclude_user || (event->attr.exclude_kernel && !event->lost_kernel_side))
            return error_hint(error_new("its count is all CPU time, whatever the modifier says"),
                              "leave the modifier out: user and system time are shown anyway");
        event->lost_kernel_side = false;
        return NULL;
    }
    event->flags |= event->attr.exclude_kernel ? EVENT_NO_KERNEL : 0;
    event->flags |= event->attr.exclude_user ? EVENT_NO_USER : 0;
    if (must_occur(&event->attr) && event_is_silent(event))
        return error_hint(error_new("the counter opens but counts nothing"),
                          "`scorch events` lists those that work here; in a virtual machine, turn "
                          "on the hypervisor's virtual PMU");
    return NULL;
}

struct error *event_gap(const struct planned_event *event) {
    struct error *gap = event->lost_kernel_side
                            ? error_wrap(refusal_of_kernel_samples(), "only in user code")
                            : NULL;
    if (!(event->flags & EVENT_SOME_CORES))
        return gap;
    const char *unit = event->homes[0].pmu->name;
    return gap ? error_wrap(gap, "only on the cores of %s", unit)
               : error_new("only on the cores of %s; what ran on others is missing", unit);
}

static struct error *try_cycles(struct planned_event *cycles, struct arena *arena) {
    *cycles = event_cycles();
    struct pmus cores = pmus_read(SYSFS, true, arena);
    event_spread_over_cores(&cores, arena, cycles);
    size_t homes = cycles->home_count;
    int cause = homes ? try_homes(cycles, TO_SAMPLE, arena) : try_home(cycles, 0, TO_SAMPLE);
    if (cause || cycles->home_count < homes)
        return refusal_of_counters(cause);
    if (event_is_silent(cycles))
        return error_wrap(refusal_of_counters(0), "the cycle counter opens but counts nothing");
    return NULL;
}

struct error *events_probe_cycles(void) {
    AUTO(arena_free) struct arena arena = {0};
    struct planned_event cycles;
    return try_cycles(&cycles, &arena);
}

static uint64_t measure_mhz(void) {
    AUTO(arena_free) struct arena arena = {0};
    struct planned_event cycles;
    struct error *err = try_cycles(&cycles, &arena);
    struct perf_count count = err ? (struct perf_count){0} : count_briefly(&cycles, MILLISECOND);
    error_free(err);
    return count.running_ns ? count.value * MICROSECOND / count.running_ns : USUAL_MHZ;
}

uint64_t events_cycles_per_second(void) {
    uint64_t mhz = system_cpu_mhz() ?: measure_mhz();
    return ((mhz + MHZ_STEP / 2) / MHZ_STEP ?: 1) * MHZ_STEP * 1000000;
}

static struct planned_event default_event(enum target_kind target, struct arena *arena) {
    if (target != TARGET_SYSTEM)
        return event_timer();
    struct planned_event event;
    struct error *err = try_cycles(&event, arena);
    if (err) {
        event = event_timer();
        event.flags |= EVENT_FALLBACK;
    }
    error_free(err);
    return event;
}

struct error *events_choose(const planned_event_vec *wanted, enum target_kind target,
                            struct arena *arena, planned_event_vec *events) {
    for (size_t i = 0; i < wanted->len || i == 0; i++) {
        struct planned_event event = wanted->len ? wanted->items[i] : default_event(target, arena);
        struct error *err = event_check(&event, TO_SAMPLE, arena);
        if (err && !event.is_optional)
            return error_wrap(err, "cannot sample %s", event.name);
        if (!err)
            vec_push(events, event);
        error_free(err);
    }
    return NULL;
}
