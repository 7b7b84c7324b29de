#include "collect/sampler.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/refusal.h"
#include "collect/system.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* The kernel's timer does not fire faster. */
#define SHORTEST_TIMER_PERIOD (10 * MICROSECOND)

enum {
    RATE_OF_UNKNOWN_EVENT = 4000
};

static bool is_timer(const struct perf_event_attr *attr) {
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static void set_common_fields(const struct sampler *sampler, struct perf_event_attr *attr) {
    attr->disabled = 1;
    attr->inherit = 1;
    attr->sample_id_all = 1;
    attr->sample_type |= ORDER_SAMPLE_FIELDS;
    attr->read_format = PERF_COUNT_FORMAT;
    perf_feature_use(&sampler->features, FEATURE_CLOCK, attr);
    perf_feature_use(&sampler->features, FEATURE_LOST_COUNT, attr);
}

/* Returns about how many samples a second that gives on a busy CPU. */
static uint64_t set_period(struct perf_event_attr *attr, uint64_t frequency, uint64_t period) {
    if (is_timer(attr)) {
        period = period ? period : SECOND / frequency;
        attr->sample_period = period > SHORTEST_TIMER_PERIOD ? period : SHORTEST_TIMER_PERIOD;
        return SECOND / attr->sample_period;
    }
    if (period) {
        /* Asking for the period here would make a software event sample every occurrence. */
        attr->sample_period = period;
        return RATE_OF_UNKNOWN_EVENT;
    }
    attr->freq = 1;
    attr->sample_freq = frequency;
    attr->sample_type |= PERF_SAMPLE_PERIOD;
    return frequency;
}

static void set_stack_fields(const struct sampler *sampler, struct perf_event_attr *attr) {
    if (!attr->exclude_kernel) {
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
        attr->exclude_callchain_user = 1;
    }
    perf_feature_use(&sampler->features, FEATURE_USER_STACKS, attr);
    if (sampler->features.has[FEATURE_USER_STACKS])
        attr->sample_stack_user = sampler->rings.layout.stack_copy;
}

static struct perf_event_attr task_attr(const struct sampler *sampler) {
    /* The count of this timer includes time in the kernel, even though that is excluded. */
    struct perf_event_attr attr = perf_event_timer();
    set_common_fields(sampler, &attr);
    attr.mmap = attr.comm = attr.task = 1;
    perf_feature_use(&sampler->features, FEATURE_INODES, &attr);
    perf_feature_use(&sampler->features, FEATURE_EXEC_FLAG, &attr);
    perf_feature_use(&sampler->features, FEATURE_BUILD_ID, &attr);
    return attr;
}

struct error *sampler_open(struct sampler *sampler, const struct plan *plan) {
    *sampler = (struct sampler){0};
    struct error *err = refusal_of_profiling();
    if (err)
        return error_wrap(err, "cannot profile");
    err = events_choose(plan, &sampler->events);
    if (err)
        return err;
    sampler->features = perf_features_probe();
    sampler->task_attr = task_attr(sampler);
    hybrid_cpus_read(&sampler->hybrid);
    system_online_cpus(&sampler->cpus);

    uint64_t limit = system_sample_rate_limit();
    sampler->frequency = plan->period ? 0 : plan->frequency < limit ? plan->frequency : limit;
    uint64_t rate = 0;
    vec_for_each (event, &sampler->events) {
        set_common_fields(sampler, &event->attr);
        rate += set_period(&event->attr, sampler->frequency, plan->period);
    }
    err = rings_open(&sampler->rings, &sampler->cpus, rate, &sampler->features);
    vec_for_each (event, &sampler->events)
        set_stack_fields(sampler, &event->attr);
    return err;
}

static void close_events_from(struct sampler *sampler, size_t first) {
    for (; sampler->open.len > first; sampler->open.len--)
        close(vec_last(&sampler->open)->fd);
}

void sampler_close(struct sampler *sampler) {
    close_events_from(sampler, 0);
    rings_close(&sampler->rings);
    vec_free(&sampler->open);
    vec_free(&sampler->events);
    vec_free(&sampler->cpus);
    vec_free(&sampler->hybrid.atom_cpus);
    map_free(&sampler->by_id);
}

/* Returns 0 or errno. */
static int open_on_all_cpus(struct sampler *sampler, const struct perf_event_attr *planned,
                            uint32_t tid, uint8_t event) {
    for (size_t i = 0; i < sampler->cpus.len; i++) {
        struct perf_event_attr attr = *planned;
        hybrid_cpus_direct(&sampler->hybrid, sampler->cpus.items[i], &attr);
        int fd = perf_event_open(&attr, (struct perf_scope){(int)tid, (int)sampler->cpus.items[i]});
        if (fd < 0)
            return errno;
        map_insert(&sampler->by_id, perf_event_read(fd).id, NULL)->value = sampler->open.len;
        vec_push(&sampler->open, (struct open_event){fd, tid, event});
        int ring = rings_fd(&sampler->rings, i, event == TASK_EVENT);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring) != 0)
            return errno;
    }
    return 0;
}

struct error *sampler_watch(struct sampler *sampler, uint32_t tid, enum watch_start start) {
    size_t first = sampler->open.len;
    const struct planned_event *event = NULL;
    int cause = 0;
    for (size_t i = 0; !cause && i < sampler->events.len; i++) {
        event = &sampler->events.items[i];
        struct perf_event_attr attr = event->attr;
        attr.enable_on_exec = start == WATCH_SAMPLE_AT_EXEC;
        cause = open_on_all_cpus(sampler, &attr, tid, (uint8_t)i);
    }
    /* This comes last, so that a thread whose fork is reported has inherited all the others. */
    struct perf_event_attr attr = sampler->task_attr;
    attr.enable_on_exec = attr.disabled = start != WATCH_NOW;
    cause = cause ? cause : open_on_all_cpus(sampler, &attr, tid, TASK_EVENT);
    if (!cause)
        return NULL;
    close_events_from(sampler, first);
    struct error *err = refusal_of_event(event, cause);
    err->errno_value = cause;
    return err;
}

void sampler_enable(struct sampler *sampler, bool enable) {
    vec_for_each (open, &sampler->open)
        if (open->event != TASK_EVENT)
            ioctl(open->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

const struct open_event *sampler_find(const struct sampler *sampler, uint64_t id) {
    const struct map_entry *entry = map_find(&sampler->by_id, id);
    return entry && entry->value < sampler->open.len ? &sampler->open.items[entry->value] : NULL;
}

struct event_info sampler_event_info(const struct sampler *sampler, size_t index) {
    const struct planned_event *event = &sampler->events.items[index];
    return (struct event_info){
        .name = event->name,
        .unit = event->unit,
        .flags = event->flags,
        .frequency = sampler->frequency,
        .period = event->attr.freq ? 0 : event->attr.sample_period,
        .stack_copy = event->attr.sample_stack_user,
    };
}

struct perf_count sampler_count(const struct sampler *sampler, size_t event) {
    struct perf_count sum = {0};
    vec_for_each (open, &sampler->open) {
        if (open->event != event)
            continue;
        struct perf_count count = perf_event_read(open->fd);
        sum.value += count.value;
        sum.running_ns += count.running_ns;
        sum.lost += count.lost;
    }
    return sum;
}
