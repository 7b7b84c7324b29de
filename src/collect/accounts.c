#include "collect/accounts.h"

#include "base/clock.h"
#include "events/generic.h"
#include "machine/system.h"
#include "recording/usage.h"
#include "track/process/proc.h"

#include <unistd.h>

void accounts_skip(struct recorder *recorder) {
    if (accounts_have_idle(recorder))
        idle_meter_read(&recorder->idle, &recorder->sampler.target, false);
    recorder->uncounted_ns = sampler_count(&recorder->sampler, TASK_EVENT).value -
                             recorder->usage.cpu_ns - recorder->usage.idle_ns;
}

void accounts_read(struct recorder *recorder) {
    if (!recorder->is_sampling || recorder->paused_since)
        return;
    const struct sampler *sampler = &recorder->sampler;
    struct usage *usage = &recorder->usage;
    uint64_t elapsed = sampler_count(sampler, TASK_EVENT).value - recorder->uncounted_ns;
    if (accounts_have_idle(recorder)) {
        idle_meter_read(&recorder->idle, &sampler->target, true);
        recorder_drain(recorder);
        usage->idle_ns = idle_meter_estimate(&recorder->idle, elapsed);
    }
    usage->cpu_ns = elapsed - usage->idle_ns;
    for (size_t i = 0; i < usage->events.len; i++) {
        struct perf_count count = sampler_count(sampler, i);
        struct event_usage *event = &usage->events.items[i];
        uint64_t idle = recorder->idle_counts.items[i];
        event->count = count.value > idle ? count.value - idle : 0;
        uint64_t on_its_cpus = (uint64_t)((double)elapsed * sampler_part_with_event(sampler, i));
        event->enabled_ns = event_is_hardware(&sampler->events.items[i].attr)
                                ? counter_time_wanted(on_its_cpus, count.running_ns)
                                : count.running_ns;
        if (plan_is_per_cpu(sampler->target.plan))
            event->enabled_ns = count.enabled_ns;
        event->running_ns = count.running_ns;
        if (sampler->filter) /* the CPUs' timers count the time of all programs */
            event->count = event->enabled_ns = event->running_ns = usage->cpu_ns;
        if (sampler->features.has[FEATURE_LOST_COUNT] && count.lost != event->lost_samples) {
            event->lost_samples = count.lost;
            event->lost_periods = sampler_lost_periods(sampler, i);
        }
    }
}

/* The time of day at `now`. Of a few readings it takes the quickest, which was not interrupted. */
static uint64_t time_of_day_at(uint64_t now) {
    uint64_t quickest = UINT64_MAX, result = 0;
    for (int reading = 0; reading < 3; reading++) {
        uint64_t before = clock_now(), unix_ns = clock_read(CLOCK_REALTIME),
                 taken = clock_now() - before;
        if (taken < quickest) {
            quickest = taken;
            result = unix_ns - (before + taken / 2 - now);
        }
    }
    return result;
}

void accounts_write(struct recorder *recorder, uint64_t now) {
    struct usage *usage = &recorder->usage;
    uint64_t peak_kb = 0;
    proc_status_number((uint32_t)getpid(), "VmHWM", &peak_kb);
    usage->duration_ns = recorder->is_sampling ? now - recorder->start_time : 0;
    usage->tasks = tracker_threads_seen(recorder->tracker);
    usage->recorder_cpu_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    usage->recorder_peak_bytes = peak_kb * 1024;
    if (recorder->paused_since) {
        usage->paused_ns += now - recorder->paused_since;
        recorder->paused_since = now;
    }
    struct usage own = {0};
    usage_add(&own, usage);
    usage_subtract(&own, &recorder->earlier);
    writer_usage(recorder->writer, &own);
    /* Otherwise the samples' times count from the first of them, whose time of day is not known. */
    if (recorder->is_sampling && recorder->sample_epoch == recorder->start_time &&
        !system_time_namespace_offset())
        writer_clock(recorder->writer, (struct clock_reading){.time = own.duration_ns,
                                                              .unix_ns = time_of_day_at(now)});
    vec_free(&own.events);
}
