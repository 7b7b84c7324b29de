#include "analysis/caveats/events.h"

#include "analysis/waits/waits.h"
#include "base/clock.h"

/* The least that a sample with a stack costs the profiled thread. */
#define SAMPLE_COST (2 * MICROSECOND)
#define NOTABLE_COST 0.05
#define NOTABLE_LOSS 0.01

static struct event_usage usage_of(const struct profile *profile, uint8_t event) {
    struct event_usage sum = {0};
    vec_for_each (input, &profile->inputs) {
        size_t index = input_event_index(input, event);
        if (index == input->recording->events.len)
            continue;
        const struct event_usage *usage = &input->recording->usage.events.items[index];
        sum.enabled_ns += usage->enabled_ns;
        sum.running_ns += usage->running_ns;
        sum.lost_samples += usage->lost_samples;
    }
    return sum;
}

static void check_sharing(const struct profile *profile, caveat_vec *caveats) {
    AUTO(buffer_free) struct buffer shared = {0}, starved = {0};
    for (size_t i = 0; i < profile->events.len; i++) {
        const struct profile_event *event = &profile->events.items[i];
        struct event_usage usage = usage_of(profile, (uint8_t)i);
        if (event->scaled)
            buffer_printf(&shared, "%s%s (%s)", shared.len ? ", " : "", event->info.name,
                          caveat_percent((double)usage.running_ns / (double)usage.enabled_ns).text);
        else if (event->info.unit == UNIT_EVENTS && usage.enabled_ns && !usage.running_ns)
            buffer_printf(&starved, "%s%s", starved.len ? ", " : "", event->info.name);
    }
    if (shared.len)
        caveats_add(caveats, "counter-shared", "fewer events at a time",
                    "counts are scaled up, and so are estimates, for events that had a counter for "
                    "only a part of the time: %s",
                    buffer_string(&shared));
    if (starved.len)
        caveats_add(caveats, "counter-missing", "fewer events at a time, or a longer run",
                    "never got a counter: %s", buffer_string(&starved));
}

static void check_companion(const struct selection *selection, uint8_t other, caveat_vec *caveats) {
    const struct profile *profile = selection->profile;
    const struct profile_event *event = &profile->events.items[other];
    const struct event_info *shown = &profile->events.items[selection->event].info;
    double lost = (double)usage_of(profile, other).lost_samples;
    double taken = lost + (double)event->samples, cpu_ns = 0;
    vec_for_each (input, &profile->inputs)
        cpu_ns += (double)input->recording->usage.cpu_ns;
    if (lost > NOTABLE_LOSS * taken)
        caveats_add(caveats, "lost-samples", "a longer period with -c, or a lower rate with -F",
                    "%s of the samples of %s were lost, so its counts and ratios are off",
                    caveat_percent(lost / taken).text, event->info.name);
    if (shown->flags & EVENT_CPU_TIME && cpu_ns > 0 &&
        taken * (double)SAMPLE_COST > NOTABLE_COST * cpu_ns)
        caveats_add(caveats, "costly-event", "record the two apart, or use -e EVENT/period=100/",
                    "taking %s samples of %s cost CPU time, which shows in %s where they occurred",
                    text_count(event->samples).text, event->info.name, shown->name);
}

static void check_range(const struct selection *selection, caveat_vec *caveats) {
    const struct event_info *shown = &selection->profile->events.items[selection->event].info;
    if (!selection->times.len || !event_is_summed(shown) || shown->flags & EVENT_NO_COUNTS)
        return;
    if (event_is_of_waits(shown) && profile_has_single_waits(selection->profile))
        return;
    caveats_add(
        caveats, "by-start", NULL, "the ends of the range of time are not sharp: %s",
        event_is_of_waits(shown)
            ? "short waits were summed over a tenth of a second, and stand where the first began"
            : "allocations are summed over half a second or more, and a sum counts whole");
}

void check_events(const struct selection *selection, caveat_vec *caveats) {
    check_range(selection, caveats);
    check_sharing(selection->profile, caveats);
    for (size_t event = 0; event < selection->profile->events.len; event++)
        if (event != selection->event &&
            !event_is_summed(&selection->profile->events.items[event].info))
            check_companion(selection, (uint8_t)event, caveats);
}
