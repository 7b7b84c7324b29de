#include "collect/sampler/sampler.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/bpf/rate_limit.h"
#include "collect/sampler/cpu_sharing.h"
#include "collect/sampler/fast_timer.h"
#include "events/counter_period.h"
#include "events/generic.h"
#include "events/refusal.h"
#include "machine/system.h"
#include "track/kernel/kallsyms.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* The kernel's timer does not fire faster. */
#define SHORTEST_TIMER (10 * MICROSECOND)

enum {
    LEAVES_PER_STACK_COPY = 32, /* samples without a user stack that take the room of one with */
    MOST_CPUS_FOR_ALL_LEVELS = 16,
    FAST_TICKS_PER_PERIOD = 5, /* on average */
    RATE_OF_UNKNOWN_EVENT = 4000,
    RATE_OF_EVERY_OCCURRENCE = 40000,
};

static const struct perf_event_attr switch_event = {
    .type = PERF_TYPE_SOFTWARE,
    .size = sizeof switch_event,
    .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
    .sample_period = 1,
    .disabled = 1,
};

static bool needs(const struct sampler *sampler, enum need need) {
    return sampler->target.plan->needs & need;
}

static void set_common_fields(const struct sampler *sampler, struct perf_event_attr *attr) {
    attr->disabled = 1;
    attr->inherit = !plan_is_per_cpu(sampler->target.plan);
    attr->sample_id_all = 1;
    attr->sample_type |= ORDER_SAMPLE_FIELDS;
    attr->sample_type |= needs(sampler, NEED_ADDRESSES) ? PERF_SAMPLE_ADDR : 0;
    attr->read_format = PERF_COUNT_FORMAT;
    perf_feature_use(&sampler->features, FEATURE_CLOCK, attr);
    perf_feature_use(&sampler->features, FEATURE_LOST_COUNT, attr);
}

/* Returns about how many samples a second that gives on a busy CPU. */
static uint64_t set_period(struct perf_event_attr *attr, uint64_t frequency, uint64_t period) {
    if (event_is_timer(attr)) {
        period = period ? period : SECOND / frequency;
        attr->sample_period = period > SHORTEST_TIMER ? period : SHORTEST_TIMER;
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
        attr->sample_stack_user = sampler->pace.levels[0].stack_copy;
}

static void ask_for_task_records(const struct sampler *sampler, struct perf_event_attr *attr) {
    attr->mmap = attr->comm = attr->task = 1;
    attr->context_switch = needs(sampler, NEED_SWITCHES);
    attr->mmap_data = needs(sampler, NEED_ADDRESSES);
    perf_feature_use(&sampler->features, FEATURE_INODES, attr);
    perf_feature_use(&sampler->features, FEATURE_EXEC_FLAG, attr);
    perf_feature_use(&sampler->features, FEATURE_BUILD_ID, attr);
    vec_for_each (event, &sampler->events)
        if (!event->attr.exclude_kernel)
            perf_feature_use(&sampler->features, FEATURE_KERNEL_CODE, attr);
}

static struct perf_event_attr task_attr(const struct sampler *sampler) {
    /* The count of this timer includes time in the kernel, even though that is excluded. */
    struct perf_event_attr attr = perf_event_timer();
    set_common_fields(sampler, &attr);
    ask_for_task_records(sampler, &attr);
    return attr;
}

bool sampler_can_have_switch_stacks(void) {
    struct perf_event_attr attr = switch_event;
    return !perf_event_try(&attr) && kallsyms_are_visible();
}

static void choose_scheduler_events(struct sampler *sampler) {
    sampler->switch_attr = switch_event;
    sampler->switch_thinner = 1 + rate_limit_open(SWITCH_STACK_RATE);
    sampler->wake_format = wake_up_format_find();
    if (!sampler->wake_format.tracepoint)
        return;
    sampler->wake_attr = wake_up_event(&sampler->wake_format);
    set_common_fields(sampler, &sampler->wake_attr);
}

/* How many stacks a second the switches may add on one CPU, in a burst. */
static uint64_t switch_rate(const struct sampler *sampler) {
    return !sampler_has_switch_stacks(sampler)    ? 0
           : sampler_thins_switch_stacks(sampler) ? SWITCH_STACK_RATE
                                                  : RATE_OF_EVERY_OCCURRENCE;
}

/* Fills in what the events ask of the kernel, except for stacks. Sets `frequency` and `rate`. */
static void choose_fields(struct sampler *sampler) {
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
    if (needs(sampler, NEED_SWITCHES) && sampler_can_have_switch_stacks())
        choose_scheduler_events(sampler);
    sampler->rate = rate + switch_rate(sampler);
}

/* Once the rings and the pace have decided how much of a stack is copied. */
static void add_stack_fields(struct sampler *sampler) {
    if (sampler_has_switch_stacks(sampler)) {
        set_common_fields(sampler, &sampler->switch_attr);
        set_stack_fields(sampler, &sampler->switch_attr);
    }
    vec_for_each (event, &sampler->events)
        set_stack_fields(sampler, &event->attr);
}

static void close_event(struct open_event *open) {
    file_close(&open->fd);
    file_close(&open->leader_fd);
}

static void close_events_from(struct sampler *sampler, size_t first) {
    for (; sampler->open.len > first; sampler->open.len--)
        close_event(vec_last(&sampler->open));
}

void sampler_close(struct sampler *sampler) {
    fast_timer_unpark(sampler);
    close_events_from(sampler, 0);
    task_filter_close(TAKE(sampler->filter));
    vec_free(&sampler->filtered_cpus);
    file_close(&(int){sampler->switch_thinner - 1});
    sampler->switch_thinner = 0;
    rings_close(&sampler->rings);
    cpu_target_close(&sampler->target);
    vec_free(&sampler->open);
    vec_free(&sampler->events);
    vec_free(&sampler->cpus);
    arena_free(&sampler->arena);
    map_free(&sampler->by_id);
    map_free(&sampler->late_threads);
    map_free(&sampler->stated_periods);
}

static struct perf_count count_of(const struct open_event *open) {
    struct perf_count count = perf_event_read(open->fd);
    if (open->level == FAST_LEVEL) /* most of them would have been dropped anyway */
        count.lost = (count.lost + FAST_TICKS_PER_PERIOD - 1) / FAST_TICKS_PER_PERIOD;
    count.value += open->earlier.value;
    count.enabled_ns += open->earlier.enabled_ns;
    count.running_ns += open->earlier.running_ns;
    count.lost += open->earlier.lost;
    return count;
}

static void apply_level(const struct sampler *sampler, unsigned number,
                        struct perf_event_attr *attr) {
    if (number != sampler->level) {
        attr->disabled = 1;
        attr->enable_on_exec = 0;
    }
    if (!number || number == FAST_LEVEL)
        return;
    const struct pace_level *level = &sampler->pace.levels[number];
    attr->sample_stack_user = level->stack_copy;
    if (attr->freq)
        attr->sample_freq /= level->slowdown;
    else
        attr->sample_period *= level->slowdown;
}

/* Returns the new period, or 0 if the event keeps its own. */
static uint64_t dither_event(struct sampler *sampler, const struct planned_event *event,
                             struct perf_event_attr *attr) {
    if (!event->is_dithered)
        return 0;
    uint64_t shortest = event_is_timer(attr) ? SECOND / sampler->rate_limit : 0;
    uint64_t period = dither_period(&sampler->dither, attr->sample_period, shortest);
    /* A longer period changes the weight, which whoever named a period would not expect. */
    if (period > attr->sample_period && !event->frequency)
        return 0;
    return attr->sample_period = period;
}

/* How many periods each sample of that level stands for. */
static uint32_t slowdown_of(const struct sampler *sampler, unsigned level) {
    return level == FAST_LEVEL ? 1 : sampler->pace.levels[level].slowdown;
}

static unsigned levels_of(const struct sampler *sampler, uint8_t event) {
    return event == 0 ? sampler->pace.count : 1;
}

static bool is_filtered(const struct sampler *sampler, uint32_t cpu) {
    vec_for_each (filtered, &sampler->filtered_cpus)
        if (*filtered == cpu)
            return true;
    return false;
}

/* Opens an event into `place`, sending its records to the CPU's ring. Returns 0 or errno. */
static int open_at(struct sampler *sampler, size_t place, struct perf_event_attr attr,
                   size_t cpu_index, struct open_event opened) {
    opened.cpu = sampler->cpus.items[cpu_index];
    opened.is_counted = cpu_target_includes(&sampler->target, opened.cpu);
    if (opened.event < sampler->events.len &&
        (!opened.is_counted ||
         !event_on_cpu(&sampler->events.items[opened.event], opened.cpu, &attr)))
        return 0;
    if (opened.event < sampler->events.len) {
        apply_level(sampler, opened.level, &attr);
        if (!opened.level && sampler->timer_reports_tasks)
            ask_for_task_records(sampler, &attr);
        if (opened.level != FAST_LEVEL)
            opened.dithered_period =
                dither_event(sampler, &sampler->events.items[opened.event], &attr);
    }
    /* An idle CPU has no tick to end the kernel's count of interrupts, so it would be throttled. */
    attr.exclude_idle |= sampler->filter && !opened.tid;
    struct perf_scope scope = opened.tid ? (struct perf_scope){(int)opened.tid, (int)opened.cpu}
                                         : cpu_target_scope(&sampler->target, opened.cpu);
    uint64_t leader = opened.event >= sampler->events.len
                          ? 0
                          : event_leader_on_cpu(&sampler->events.items[opened.event], opened.cpu);
    if (opened.level == FAST_LEVEL)
        fast_timer_open(sampler, attr, cpu_index, &opened);
    else
        opened.fd = perf_event_open_led(&attr, scope, leader, &opened.leader_fd);
    int ring = rings_fd(&sampler->rings, cpu_index, opened.event == TASK_EVENT);
    bool lacks_filter = opened.fd >= 0 && sampler->filter && !opened.tid &&
                        task_filter_apply(sampler->filter, opened.fd) != 0;
    if (opened.fd >= 0 && opened.event == SWITCH_EVENT && sampler->switch_thinner)
        lacks_filter = ioctl(opened.fd, PERF_EVENT_IOC_SET_BPF, sampler->switch_thinner - 1) != 0;
    if (opened.fd < 0 || lacks_filter || ioctl(opened.fd, PERF_EVENT_IOC_SET_OUTPUT, ring) != 0) {
        close_event(&opened);
        return errno;
    }
    map_insert(&sampler->by_id, perf_event_read(opened.fd).id, NULL)->value = place;
    if (place == sampler->open.len) {
        vec_push(&sampler->open, opened);
        return 0;
    }
    opened.earlier = count_of(&sampler->open.items[place]);
    close_event(&sampler->open.items[place]);
    sampler->open.items[place] = opened;
    return 0;
}

/* With a `tid` of 0, opens the CPU's own event on each CPU that has the filter. A thread gets a
 * planned event on all other CPUs, and the events that are not planned everywhere. */
static int open_on_all_cpus(struct sampler *sampler, const struct perf_event_attr *planned,
                            uint32_t tid, uint8_t event) {
    int cause = 0;
    for (size_t i = 0; !cause && i < sampler->cpus.len; i++) {
        if (event < sampler->events.len && is_filtered(sampler, sampler->cpus.items[i]) != !tid)
            continue;
        for (uint8_t level = 0; !cause && level < levels_of(sampler, event); level++)
            cause = open_at(sampler, sampler->open.len, *planned, i,
                            (struct open_event){.tid = tid, .event = event, .level = level});
        if (!cause && event == 0 && sampler_has_fast_timer(sampler))
            cause = open_at(sampler, sampler->open.len, sampler->fast_attr, i,
                            (struct open_event){.tid = tid, .level = FAST_LEVEL});
    }
    return cause;
}

/* Returns why there is no filter, if one was wanted. */
static struct error *open_filter(struct sampler *sampler) {
    const struct plan *plan = sampler->target.plan;
    if (plan_is_per_cpu(plan) || plan->sampling == SAMPLE_PER_TASK)
        return NULL;
    struct error *err =
        cpu_sharing_check(plan, &sampler->events, sampler->rate - switch_rate(sampler));
    return err ? err : task_filter_open(plan->target == TARGET_COMMAND, &sampler->filter);
}

static struct error *open_filtered_events(struct sampler *sampler) {
    struct planned_event *event = &sampler->events.items[0];
    struct perf_event_attr attr = event->attr;
    attr.inherit = 0;
    cpu_sharing_choose(sampler->target.plan, &sampler->cpus, &sampler->filtered_cpus);
    int cause = open_on_all_cpus(sampler, &attr, 0, 0);
    if (!cause) {
        event->flags |= EVENT_PER_CPU | EVENT_FILTERED;
        return NULL;
    }
    close_events_from(sampler, 0);
    task_filter_close(TAKE(sampler->filter));
    sampler->filtered_cpus.len = 0;
    return cause == EACCES || cause == EPERM ? refusal_of_cpus(cause)
                                             : error_errno(cause, "the kernel refuses");
}

static unsigned most_levels(const struct sampler *sampler) {
    const struct plan *plan = sampler->target.plan;
    if (plan->keeps_pace || plan->leaves_only ||
        sampler->events.items[0].attr.sample_period > UINT32_MAX || sampler->events.len != 1 ||
        needs(sampler, NEED_STEADY_RATE) || !(sampler->events.items[0].flags & EVENT_CPU_TIME) ||
        !sampler->features.has[FEATURE_USER_STACKS])
        return 1;
    /* A new thread inherits each level's event on each CPU, which makes a fork slower. */
    bool is_inherited = !plan_is_per_cpu(plan) && !sampler->filter;
    return is_inherited && sampler->cpus.len > MOST_CPUS_FOR_ALL_LEVELS ? 2 : PACE_LEVEL_LIMIT;
}

static bool has_one_inherited_timer(const struct sampler *sampler) {
    const struct plan *plan = sampler->target.plan;
    return !plan_is_per_cpu(plan) && !sampler->filter && !plan->keeps_pace &&
           sampler->events.len == 1 && sampler->events.items[0].is_dithered &&
           sampler_timer_period(sampler, 0);
}

/* On a small machine a thread's copies cost little, and task records are safer in their own ring,
 * if there is one. */
static bool may_need_merging(const struct sampler *sampler) {
    const struct plan *plan = sampler->target.plan;
    return has_one_inherited_timer(sampler) && !plan->needs && !plan->cpus.len &&
           (sampler->cpus.len > MOST_CPUS_FOR_ALL_LEVELS || !sampler->rings.layout.task_ring);
}

/* Takes the counters out of frequency mode where it can, and marks the events to dither. */
static void settle_periods(struct sampler *sampler) {
    uint64_t limit = system_sample_rate_limit(), hertz = 0;
    sampler->rate_limit = limit < SECOND / SHORTEST_TIMER ? limit ?: 1 : SECOND / SHORTEST_TIMER;
    dither_init(&sampler->dither, clock_now());
    struct run_info machine = {0};
    vec_for_each (event, &sampler->events) {
        struct perf_event_attr *attr = &event->attr;
        event->is_dithered = event_is_timer(attr) && attr->sample_period <= UINT32_MAX;
        if (!attr->freq || !event_is_hardware(attr))
            continue;
        if (!hertz) {
            hertz = events_cycles_per_second();
            system_describe(&machine, &sampler->arena);
        }
        uint64_t period = counter_fixed_period(event, hertz, attr->sample_freq);
        if (period) {
            attr->freq = 0;
            attr->sample_period = period;
            attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
            event->frequency = 0;
            event->is_dithered = true;
        }
        event->states_next_period =
            counter_states_next_period(attr, machine.cpu_model, machine.kernel);
    }
}

struct error *sampler_open(struct sampler *sampler, const struct plan *plan) {
    *sampler = (struct sampler){0};
    struct error *err = cpu_target_open(&sampler->target, plan);
    if (err)
        return err;
    err = refusal_of_profiling();
    if (err)
        return error_wrap(err, "cannot profile");
    err = events_choose(&plan->events, plan->target, &sampler->arena, &sampler->events);
    if (err)
        return err;
    sampler->features = perf_features_probe();
    system_online_cpus(&sampler->cpus);

    choose_fields(sampler);
    settle_periods(sampler);
    uint64_t copies = sampler->rate / (plan->leaves_only ? LEAVES_PER_STACK_COPY : 1);
    err = rings_open(&sampler->rings, &sampler->cpus, copies, needs(sampler, NEED_SWITCHES),
                     &sampler->features);
    if (err)
        return err;
    struct error *obstacle = open_filter(sampler);
    sampler->pace = pace_plan(&sampler->rings.layout, sampler->rate, most_levels(sampler));
    add_stack_fields(sampler);
    sampler->rings.order.samples_have_address = needs(sampler, NEED_ADDRESSES);
    obstacle = sampler->filter ? open_filtered_events(sampler) : obstacle;
    if (obstacle && plan->sampling == SAMPLE_PER_CPU)
        return error_wrap(obstacle->hint ? obstacle : error_hint(obstacle, "leave out --per-cpu"),
                          "cannot sample per CPU");
    error_free(obstacle);
    if (has_one_inherited_timer(sampler))
        fast_timer_plan(sampler);
    sampler->timer_reports_tasks = may_need_merging(sampler);
    return NULL;
}

static bool is_spare(const struct open_event *open) {
    return open->level && open->level != FAST_LEVEL;
}

static void retire_event(struct open_event *open) {
    open->earlier = count_of(open);
    close_event(open);
}

void sampler_close_spare_levels(struct sampler *sampler) {
    sampler->pace.count = 1;
    sampler->inherited_spares = 0;
    vec_for_each (open, &sampler->open)
        if (is_spare(open))
            retire_event(open);
}

void sampler_close_fast_timer(struct sampler *sampler) {
    sampler->is_fast_timer_closed = true;
    fast_timer_unpark(sampler);
    vec_for_each (open, &sampler->open) {
        if (open->level != FAST_LEVEL)
            continue;
        retire_event(open);
        sampler->inherited -= open->tid == vec_last(&sampler->open)->tid;
    }
}

bool sampler_can_merge(const struct sampler *sampler) {
    return sampler->timer_reports_tasks && !sampler->is_merged && sampler->pace.count == 1 &&
           !sampler_has_fast_timer(sampler);
}

void sampler_merge(struct sampler *sampler) {
    sampler_enable(sampler, true); /* for a thread that was being born when it was last enabled */
    uint64_t cpu_ns = sampler_count(sampler, TASK_EVENT).value;
    sampler->timer_lag_ns = cpu_ns - sampler_count(sampler, 0).value;
    sampler->is_merged = true;
    sampler->inherited /= 2;
    vec_for_each (open, &sampler->open)
        if (open->event == TASK_EVENT)
            retire_event(open);
}

/* Each level of pace takes a descriptor for each thread and CPU. When descriptors run short, the
 * others are closed, so that more threads and their files can be opened. */
static void make_room_for_thread(struct sampler *sampler) {
    struct rlimit open_files;
    if ((sampler->pace.count == 1 && !sampler_has_fast_timer(sampler)) ||
        sampler->filtered_cpus.len == sampler->cpus.len ||
        getrlimit(RLIMIT_NOFILE, &open_files) != 0 ||
        sampler->open.len + (PACE_LEVEL_LIMIT + 2) * sampler->cpus.len < open_files.rlim_cur / 2)
        return;
    sampler_close_spare_levels(sampler);
    sampler_close_fast_timer(sampler);
}

/* `first` is the first of one thread's events, which are the last that were opened. */
static void count_inherited(struct sampler *sampler, size_t first) {
    sampler->inherited = sampler->inherited_spares = 0;
    for (size_t i = first; i < sampler->open.len; i++) {
        const struct open_event *open = &sampler->open.items[i];
        *(is_spare(open) ? &sampler->inherited_spares : &sampler->inherited) +=
            open->leader_fd >= 0 ? 2 : 1;
    }
}

struct error *sampler_watch(struct sampler *sampler, uint32_t tid, enum watch_start start) {
    make_room_for_thread(sampler);
    if (sampler->filter)
        task_filter_add(sampler->filter, tid);
    size_t first = sampler->open.len;
    const struct planned_event *event = NULL;
    int cause = 0;
    for (size_t i = 0; !cause && i < sampler->events.len; i++) {
        event = &sampler->events.items[i];
        struct perf_event_attr attr = event->attr;
        attr.enable_on_exec = start == WATCH_SAMPLE_AT_EXEC;
        cause = open_on_all_cpus(sampler, &attr, tid, (uint8_t)i);
    }
    struct perf_event_attr at_switches = sampler->switch_attr, at_wake_ups = sampler->wake_attr;
    at_switches.enable_on_exec = at_wake_ups.enable_on_exec = start == WATCH_SAMPLE_AT_EXEC;
    if (!cause && sampler_has_switch_stacks(sampler))
        cause = open_on_all_cpus(sampler, &at_switches, tid, SWITCH_EVENT);
    if (!cause && sampler_has_wake_ups(sampler))
        cause = open_on_all_cpus(sampler, &at_wake_ups, tid, WAKE_EVENT);
    /* This comes last, so that a thread whose fork is reported has inherited all the others. */
    struct perf_event_attr attr = sampler->task_attr;
    attr.enable_on_exec = attr.disabled = start >= WATCH_AT_EXEC;
    cause = cause ? cause : open_on_all_cpus(sampler, &attr, tid, TASK_EVENT);
    for (size_t i = 0; !cause && start == WATCH_SAMPLE_AT_EXEC && i < first; i++)
        if (!sampler->open.items[i].tid && !sampler->open.items[i].level)
            ioctl(sampler->open.items[i].fd, PERF_EVENT_IOC_ENABLE, 0);
    if (!cause) {
        count_inherited(sampler, first);
        if (start == WATCH_LATE)
            map_insert(&sampler->late_threads, tid, NULL);
        return NULL;
    }
    if (sampler->filter)
        task_filter_remove(sampler->filter, tid);
    close_events_from(sampler, first);
    struct error *err = refusal_of_event(event, cause);
    err->errno_value = cause;
    return err;
}

static int open_on_cpu(struct sampler *sampler, struct perf_event_attr attr, size_t cpu_index,
                       uint8_t event, uint8_t level, bool enable) {
    size_t place = 0;
    const struct open_event *open = sampler->open.items;
    while (place < sampler->open.len && (open[place].cpu != sampler->cpus.items[cpu_index] ||
                                         open[place].event != event || open[place].level != level))
        place++;
    attr.disabled = !enable;
    return open_at(sampler, place, attr, cpu_index,
                   (struct open_event){.event = event, .level = level});
}

struct error *sampler_watch_cpu(struct sampler *sampler, uint32_t cpu, bool enable) {
    size_t index = 0;
    while (index < sampler->cpus.len && sampler->cpus.items[index] != cpu)
        index++;
    if (index == sampler->cpus.len) {
        if (rings_add_cpu(&sampler->rings, cpu, &sampler->features))
            return refusal_of_rings();
        vec_push(&sampler->cpus, cpu);
    }
    const struct planned_event *event = &sampler->events.items[0];
    int cause = open_on_cpu(sampler, sampler->task_attr, index, TASK_EVENT, 0, true);
    for (size_t i = 0; !cause && i < sampler->events.len; i++) {
        event = &sampler->events.items[i];
        for (uint8_t level = 0; !cause && level < levels_of(sampler, (uint8_t)i); level++)
            cause = open_on_cpu(sampler, event->attr, index, (uint8_t)i, level, enable);
    }
    if (!cause)
        return NULL;
    struct error *err = refusal_of_event(event, cause);
    err->errno_value = cause;
    return err;
}

void sampler_enable(struct sampler *sampler, bool enable) {
    if (sampler->is_merged)
        return;
    vec_for_each (open, &sampler->open)
        if (open->event != TASK_EVENT && open->level == sampler->level)
            ioctl(open->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* `levels` are the events of one thread on one CPU. If that went offline while they were opened,
 * it may lack some. */
static void enable_only(const struct open_event *levels, size_t count, unsigned level) {
    const struct open_event *wanted = NULL;
    for (size_t i = 0; i < count; i++)
        wanted = levels[i].level == level ? &levels[i] : wanted;
    if (!wanted)
        return;
    for (size_t i = 0; i < count; i++)
        if (&levels[i] != wanted && levels[i].fd >= 0)
            ioctl(levels[i].fd, PERF_EVENT_IOC_DISABLE, 0);
    ioctl(wanted->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void sampler_set_level(struct sampler *sampler, unsigned level) {
    /* The levels of one thread or CPU lie side by side in `open`. Switching them set by set keeps
     * the gap without an enabled event short. */
    const struct open_event *open = sampler->open.items;
    for (size_t first = 0, end = 0; first < sampler->open.len; first = end) {
        for (end++; end < sampler->open.len && open[end].level;)
            end++;
        if (open[first].event == 0)
            enable_only(&open[first], end - first, level);
    }
    sampler->level = level;
}

void sampler_enable_switch_stacks(struct sampler *sampler, bool enable) {
    vec_for_each (open, &sampler->open)
        if (open->event == SWITCH_EVENT)
            ioctl(open->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

uint64_t sampler_timer_period(const struct sampler *sampler, size_t event) {
    const struct perf_event_attr *attr = &sampler->events.items[event].attr;
    return event_is_timer(attr) ? attr->sample_period : 0;
}

uint64_t sampler_weigh(struct sampler *sampler, const struct open_event *source,
                       const struct perf_sample *sample) {
    const struct planned_event *event = &sampler->events.items[source->event];
    if (event->states_next_period) {
        uint64_t counter =
            map_pair(sample->cpu << 8 | source->event, source->tid ? sample->tid : 0);
        return counter_elapsed_period(&sampler->stated_periods, counter, sample->period ?: 1);
    }
    if (event->attr.freq)
        return sample->period ?: 1;
    if (source->level == FAST_LEVEL)
        return fast_timer_weigh(sampler, source, sample);
    uint64_t nominal = event->attr.sample_period * slowdown_of(sampler, source->level);
    uint64_t period = source->dithered_period ?: nominal;
    uint64_t key = sample->tid + hash_u64(source->event);
    if (!dither_keeps(&sampler->dither, key, period, nominal))
        return 0;
    return period > nominal ? period : nominal;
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
        .frequency = event->frequency,
        .period = event->attr.freq ? 0 : event->attr.sample_period,
        .stack_copy = event->attr.sample_stack_user,
    };
}

struct perf_count sampler_count(const struct sampler *sampler, size_t event) {
    struct perf_count sum = {0};
    vec_for_each (open, &sampler->open) {
        if (open->event != event)
            continue;
        struct perf_count count = count_of(open);
        sum.value += open->is_counted ? count.value : 0;
        sum.enabled_ns += count.enabled_ns;
        sum.running_ns += count.running_ns;
        sum.lost += count.lost;
    }
    if (event == TASK_EVENT && sampler->is_merged)
        sum.value = sampler_count(sampler, 0).value + sampler->timer_lag_ns;
    return sum;
}

uint64_t sampler_lost_periods(const struct sampler *sampler, size_t event) {
    uint64_t sum = 0;
    vec_for_each (open, &sampler->open)
        if (open->event == event)
            sum += count_of(open).lost * slowdown_of(sampler, open->level);
    return sum;
}

double sampler_part_with_event(const struct sampler *sampler, size_t index) {
    const struct planned_event *event = &sampler->events.items[index];
    if (!(event->flags & EVENT_SOME_CORES))
        return 1;
    double all = 0, part = 0;
    vec_for_each (open, &sampler->open) {
        double ns =
            open->event == TASK_EVENT && open->is_counted ? (double)count_of(open).value : 0;
        all += ns;
        part += event_on_cpu(event, open->cpu, NULL) ? ns : 0;
    }
    return all > 0 ? part / all : 1;
}
