#include "count/counters.h"

#include "events/generic.h"
#include "events/refusal.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* In place of an event: a thread's time on one CPU. */
#define CLOCK SIZE_MAX

/* 0 or errno. */
static int open_counter(struct counters *counters, size_t event, struct perf_event_attr attr,
                        struct perf_scope scope) {
    attr.disabled = 1;
    attr.read_format = PERF_COUNT_FORMAT;
    int fd = perf_event_open(&attr, scope);
    if (fd < 0)
        return errno;
    vec_push(&counters->open,
             (struct open_counter){fd, (uint32_t)scope.cpu, event, (uint32_t)scope.pid});
    return 0;
}

static struct error *refuse(const struct planned_event *event, int cause) {
    struct error *err = refusal_of_event(event, cause);
    err->errno_value = cause;
    return err;
}

/* Such a unit has CPUs of its own, one for each package, whichever CPUs were chosen. */
static int open_machine_wide(struct counters *counters, size_t index) {
    const struct planned_event *event = &counters->events->items[index];
    int cause = 0;
    for (const struct event_home *home = event->homes; home < event->homes + event->home_count;
         home++) {
        struct perf_event_attr attr = event->attr;
        event_home_apply(home, &attr);
        for (size_t i = 0; !cause && i < home->pmu->cpu_count; i++)
            cause = open_counter(counters, index, attr,
                                 (struct perf_scope){-1, (int)home->pmu->cpus[i]});
    }
    return cause;
}

/* `tid` is 0 for whole CPUs or a cgroup. */
static int open_on_each_cpu(struct counters *counters, size_t index, struct perf_event_attr attr,
                            uint32_t tid) {
    int cause = 0;
    for (size_t i = 0; !cause && i < counters->cpus.len; i++) {
        uint32_t cpu = counters->cpus.items[i];
        if (index == CLOCK || event_on_cpu(&counters->events->items[index], cpu, &attr))
            cause = open_counter(counters, index, attr,
                                 tid ? (struct perf_scope){(int)tid, (int)cpu}
                                     : cpu_target_scope(&counters->target, cpu));
    }
    return cause;
}

struct error *counters_open(struct counters *counters, const struct plan *plan) {
    *counters = (struct counters){&plan->events};
    struct error *err = cpu_target_open(&counters->target, plan);
    if (err)
        return err;
    cpu_target_cpus(&counters->target, &counters->cpus);
    for (size_t i = 0; i < plan->events.len; i++) {
        const struct planned_event *event = &plan->events.items[i];
        if (event_is_machine_wide(event) && plan->target != TARGET_SYSTEM)
            return error_hint(
                error_new("%s belongs to the whole machine, and to no process", event->name),
                "add -a");
        int cause = event_is_machine_wide(event) ? open_machine_wide(counters, i)
                    : plan_is_per_cpu(plan)      ? open_on_each_cpu(counters, i, event->attr, 0)
                                                 : 0;
        if (cause)
            return refuse(event, cause);
    }
    return NULL;
}

static bool follows_thread_anywhere(const struct counters *counters, size_t event) {
    return !counters->target.plan->cpus.len && !counters->events->items[event].home_count;
}

static void close_from(struct counters *counters, size_t first) {
    for (; counters->open.len > first; counters->open.len--)
        close(vec_last(&counters->open)->fd);
}

struct error *counters_watch(struct counters *counters, uint32_t tid, bool at_exec) {
    size_t first = counters->open.len;
    const struct planned_event *event = counters->events->items;
    bool needs_clock = false;
    int cause = 0;
    for (size_t i = 0; !cause && i < counters->events->len; i++) {
        event = &counters->events->items[i];
        struct perf_event_attr attr = event->attr;
        attr.inherit = 1;
        attr.enable_on_exec = at_exec;
        bool anywhere = follows_thread_anywhere(counters, i);
        cause = anywhere ? open_counter(counters, i, attr, (struct perf_scope){(int)tid, -1})
                         : open_on_each_cpu(counters, i, attr, tid);
        needs_clock |= !anywhere && event_is_hardware(&attr);
    }
    struct perf_event_attr clock = perf_event_timer();
    clock.inherit = 1;
    clock.enable_on_exec = at_exec;
    if (!cause && needs_clock)
        cause = open_on_each_cpu(counters, CLOCK, clock, tid);
    if (!cause)
        return NULL;
    close_from(counters, first);
    return refuse(event, cause);
}

void counters_enable(const struct counters *counters, bool enable) {
    vec_for_each (open, &counters->open)
        ioctl(open->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* NULL stands for any. */
static count_vec read_some(const struct counters *counters, const uint32_t *tid,
                           const uint32_t *cpu) {
    const planned_event_vec *events = counters->events;
    count_vec counts = {0};
    vec_resize(&counts, events->len);
    AUTO_FREE uint64_t *cpu_ns = memory_new(events->len, sizeof *cpu_ns);
    vec_for_each (open, &counters->open) {
        if ((tid && open->tid != *tid) || (cpu && open->cpu != *cpu))
            continue;
        struct perf_count read = perf_event_read(open->fd);
        for (size_t i = 0; open->event == CLOCK && i < events->len; i++)
            cpu_ns[i] += event_on_cpu(&events->items[i], open->cpu, NULL) ? read.running_ns : 0;
        if (open->event == CLOCK)
            continue;
        struct count *count = &counts.items[open->event];
        count->value += read.value;
        count->enabled_ns += read.enabled_ns;
        count->running_ns += read.running_ns;
    }
    for (size_t i = 0; i < counts.len; i++) {
        struct count *count = &counts.items[i];
        if (!event_is_hardware(&events->items[i].attr))
            count->enabled_ns = count->running_ns;
        else if (!plan_is_per_cpu(counters->target.plan) && !follows_thread_anywhere(counters, i))
            count->enabled_ns = counter_time_wanted(cpu_ns[i], count->running_ns);
    }
    return counts;
}

count_vec counters_read(const struct counters *counters) {
    return read_some(counters, NULL, NULL);
}

count_vec counters_read_thread(const struct counters *counters, uint32_t tid) {
    return read_some(counters, &tid, NULL);
}

count_vec counters_read_cpu(const struct counters *counters, uint32_t cpu) {
    return read_some(counters, NULL, &cpu);
}

void counters_close(struct counters *counters) {
    close_from(counters, 0);
    cpu_target_close(&counters->target);
    vec_free(&counters->open);
    vec_free(&counters->cpus);
}
