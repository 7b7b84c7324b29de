#include "analysis/caveats/cpu_time.h"

#include "base/clock.h"

#include <math.h>

/* The kernel rounds each CPU's idle and iowait times down to 10 ms. The CPUs' errors are
 * independent. */
#define IDLE_DOUBT (20 * MILLISECOND)
#define CHANCE_DEVIATIONS 3

const char *const cpu_gap_names[GAP_COUNT] = {
    [GAP_LOST] = "lost_ns",
    [GAP_THROTTLED] = "throttled_ns",
    [GAP_SHARED] = "counter_shared_ns",
    [GAP_KERNEL] = "kernel_ns",
    [GAP_USER] = "user_ns",
    [GAP_SHORT_TASKS] = "short_tasks_ns",
    [GAP_UNEXPLAINED] = "unexplained_ns",
};

/* One event of one input, in nanoseconds. */
struct ledger {
    double sampled, period;
    double excluded; /* the time in the mode that the event leaves out */
    double shared;
};

static double excluded_time(const struct usage *usage, uint64_t flags) {
    double ticks = (double)usage->user_ns + (double)usage->system_ns;
    uint64_t excluded = flags & EVENT_NO_KERNEL ? usage->system_ns
                        : flags & EVENT_NO_USER ? usage->user_ns
                                                : 0;
    return excluded ? (double)usage->cpu_ns * (double)excluded / ticks : 0;
}

/* False if the samples cannot be turned into time. */
static bool open_ledger(const struct profile *profile, const struct input *input, size_t index,
                        struct ledger *ledger) {
    const struct usage *usage = &input->recording->usage;
    const struct event_info *event = &input->recording->events.items[index];
    const struct event_usage *counter = &usage->events.items[index];
    double weight = (double)input->totals[index].weight / input_event_scale(input, index);
    double samples = (double)input->totals[index].samples;
    *ledger = (struct ledger){.sampled = weight, .excluded = excluded_time(usage, event->flags)};
    double ns_per_unit = 1;
    if (event->unit != UNIT_NANOSECONDS) {
        if (!counter->count)
            return false;
        double countable = (double)usage->cpu_ns - ledger->excluded;
        if (counter->running_ns < counter->enabled_ns)
            ledger->shared =
                countable * (1 - (double)counter->running_ns / (double)counter->enabled_ns);
        ns_per_unit = (countable - ledger->shared) / (double)counter->count;
        ledger->sampled = weight * ns_per_unit;
    }
    ledger->period = event->period      ? (double)event->period * ns_per_unit
                     : event->frequency ? (double)SECOND / (double)event->frequency
                                        : ledger->sampled / fmax(samples, 1);
    return true;
}

static uint64_t to_ns(double time) {
    return (uint64_t)fmin(fmax(time + 0.5, 0), 1e19);
}

static void explain(struct cpu_time *time, uint64_t *missing, enum cpu_gap gap, double at_most) {
    uint64_t part = to_ns(at_most) < *missing ? to_ns(at_most) : *missing;
    time->gaps[gap] += part;
    *missing -= part;
}

static void account_input(const struct profile *profile, const struct input *input, size_t index,
                          struct cpu_time *time) {
    const struct recording *recording = input->recording;
    const struct usage *usage = &recording->usage;
    uint64_t flags = recording->events.items[index].flags;
    struct ledger ledger;
    if (!(flags & EVENT_CPU_TIME) || !usage->cpu_ns || !open_ledger(profile, input, index, &ledger))
        return;
    uint64_t sampled = to_ns(ledger.sampled);
    time->cpu_ns += usage->cpu_ns;
    time->sampled_ns += sampled;
    /* A file that lacks its end has samples from after the last measurement. */
    if (sampled > usage->cpu_ns && recording->complete && !recording->damaged_chunks)
        time->excess_ns += sampled - usage->cpu_ns;
    time->period_ns = to_ns(fmax(ledger.period, (double)time->period_ns));
    if (usage->idle_ns)
        time->doubt_ns = to_ns((double)IDLE_DOUBT * sqrt(fmax((double)recording->run.cpus, 1)));

    /* Whether a sample falls to a thread that shares its CPU is a matter of chance. */
    if (flags & EVENT_FILTERED)
        time->doubt_ns =
            to_ns(hypot((double)time->doubt_ns,
                        CHANCE_DEVIATIONS * sqrt((double)usage->cpu_ns * ledger.period)));

    const struct event_usage *counter = &usage->events.items[index];
    enum cpu_gap excluded = flags & EVENT_NO_KERNEL ? GAP_KERNEL
                            : flags & EVENT_NO_USER ? GAP_USER
                                                    : GAP_UNEXPLAINED;
    /* A period that belongs to a CPU runs on from task to task. */
    double fresh_starts =
        flags & EVENT_PER_CPU ? 0 : (double)usage->tasks * fmax((double)recording->run.cpus, 1);
    uint64_t missing = usage->cpu_ns > sampled ? usage->cpu_ns - sampled : 0;
    explain(time, &missing, GAP_LOST,
            fmax((double)counter->lost_samples, (double)counter->lost_periods) * ledger.period);
    explain(time, &missing, GAP_THROTTLED, (double)counter->throttled_ns);
    explain(time, &missing, GAP_SHARED, ledger.shared);
    explain(time, &missing, excluded, ledger.excluded);
    explain(time, &missing, GAP_SHORT_TASKS, fresh_starts * ledger.period);
    /* What a damaged file has lost was sampled, so it cannot be put down to the excluded mode. */
    time->gaps[recording->damaged_chunks ? GAP_UNEXPLAINED : excluded] += missing;
}

struct cpu_time cpu_time_account(const struct profile *profile, uint8_t event) {
    struct cpu_time time = {0};
    vec_for_each (input, &profile->inputs) {
        size_t index = input_event_index(input, event);
        if (index < input->recording->events.len)
            account_input(profile, input, index, &time);
    }
    return time;
}
