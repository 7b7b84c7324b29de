#include "collect/sampler/fields.h"

#include "base/clock.h"
#include "collect/waits.h"
#include "events/generic.h"
#include "machine/system.h"

/* The kernel's timer does not fire faster. */
#define SHORTEST_TIMER_PERIOD (10 * MICROSECOND)

enum {
    RATE_OF_UNKNOWN_EVENT = 4000,
    RATE_OF_EVERY_OCCURRENCE = 40000,
};

static void set_common_fields(const struct sampler *sampler, struct perf_event_attr *attr) {
    attr->disabled = 1;
    attr->inherit = !plan_is_per_cpu(sampler->target.plan);
    attr->sample_id_all = 1;
    attr->sample_type |= ORDER_SAMPLE_FIELDS;
    attr->sample_type |= events_have_addresses(&sampler->events) ? PERF_SAMPLE_ADDR : 0;
    attr->read_format = PERF_COUNT_FORMAT;
    perf_feature_use(&sampler->features, FEATURE_CLOCK, attr);
    perf_feature_use(&sampler->features, FEATURE_LOST_COUNT, attr);
}

/* Returns about how many samples a second that gives on a busy CPU. */
static uint64_t set_period(struct perf_event_attr *attr, uint64_t frequency, uint64_t period) {
    if (event_is_timer(attr)) {
        period = period ? period : SECOND / frequency;
        attr->sample_period = period > SHORTEST_TIMER_PERIOD ? period : SHORTEST_TIMER_PERIOD;
        return SECOND / attr->sample_period;
    }
    if (period) {
        /* Asking for the period makes a software event sample each occurrence, and only once even
         * if it counts for many, as some tracepoints do. */
        attr->sample_type |= period == 1 ? PERF_SAMPLE_PERIOD : 0;
        attr->sample_period = period;
        return period == 1 ? RATE_OF_EVERY_OCCURRENCE : RATE_OF_UNKNOWN_EVENT;
    }
    attr->freq = 1;
    attr->sample_freq = frequency;
    attr->sample_type |= PERF_SAMPLE_PERIOD;
    return frequency;
}

/* The user side of the kernel's chain carries a stack beyond its copy, and tells where the
 * interrupt of a precise event came. */
static void set_stack_fields(const struct sampler *sampler, struct perf_event_attr *attr) {
    bool leaves_only = sampler->target.plan->leaves_only;
    if (!attr->exclude_kernel || !leaves_only)
        attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->exclude_callchain_kernel = attr->exclude_kernel;
    attr->exclude_callchain_user = leaves_only;
    if (leaves_only)
        return;
    perf_feature_use(&sampler->features, FEATURE_USER_STACKS, attr);
    if (sampler->features.has[FEATURE_USER_STACKS])
        attr->sample_stack_user = sampler->pace.gears[0].stack_copy;
}

static struct perf_event_attr task_attr(const struct sampler *sampler) {
    /* The count of this timer includes time in the kernel, even though that is excluded. */
    struct perf_event_attr attr = perf_event_timer();
    set_common_fields(sampler, &attr);
    attr.mmap = attr.comm = attr.task = 1;
    attr.context_switch = sampler->target.plan->follows_waits;
    attr.mmap_data = events_have_addresses(&sampler->events);
    perf_feature_use(&sampler->features, FEATURE_INODES, &attr);
    perf_feature_use(&sampler->features, FEATURE_EXEC_FLAG, &attr);
    perf_feature_use(&sampler->features, FEATURE_BUILD_ID, &attr);
    vec_for_each (event, &sampler->events)
        if (!event->attr.exclude_kernel)
            perf_feature_use(&sampler->features, FEATURE_KERNEL_CODE, &attr);
    return attr;
}

struct error *sampler_fields_choose(struct sampler *sampler) {
    const struct plan *plan = sampler->target.plan;
    sampler->task_attr = task_attr(sampler);
    uint64_t limit = system_sample_rate_limit();
    sampler->frequency = plan->period ? 0 : plan->frequency < limit ? plan->frequency : limit;
    uint64_t rate = 0;
    vec_for_each (event, &sampler->events) {
        event->flags |= plan_is_per_cpu(plan) ? EVENT_PER_CPU : 0;
        event->flags |= plan->cpus.len ? EVENT_CHOSEN_CPUS : 0;
        set_common_fields(sampler, &event->attr);
        if (event->flags & EVENT_MEASURED_ADDRESSES)
            event->attr.sample_type |= PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC;
        if (!event->frequency && !event->period) {
            event->frequency = sampler->frequency;
            event->period = plan->period;
        }
        event->frequency = event->frequency < limit ? event->frequency : limit;
        rate += set_period(&event->attr, event->frequency, event->period);
    }
    struct error *err = plan->follows_waits ? waits_check(plan, &sampler->switch_attr) : NULL;
    if (err)
        return err;
    rate += sampler_has_switch_stacks(sampler) ? RATE_OF_EVERY_OCCURRENCE : 0;
    sampler->rate = rate;
    return NULL;
}

void sampler_fields_add_stacks(struct sampler *sampler) {
    if (sampler_has_switch_stacks(sampler)) {
        set_common_fields(sampler, &sampler->switch_attr);
        set_stack_fields(sampler, &sampler->switch_attr);
    }
    vec_for_each (event, &sampler->events)
        set_stack_fields(sampler, &event->attr);
}
