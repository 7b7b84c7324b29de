#include "compat/oprofile/event_plan.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/options/events.h"
#include "compat/oprofile/tool.h"
#include "events/refusal.h"
#include "machine/system.h"

#include <inttypes.h>

/* A tick of the timer costs far more than a counter's overflow, above all in a virtual machine, so
 * the timer follows the count only up to these rates. The first serves the shortest commands. */
#define LEAST_PERIOD_OF_COMMAND (50 * MICROSECOND)
#define LEAST_PERIOD_WITH_STACKS (250 * MICROSECOND)
#define LEAST_PERIOD_OF_OTHERS MILLISECOND
#define PERIOD_STEP (10 * MICROSECOND)

enum {
    ASSUMED_MHZ = 1000
};

struct event_spec event_spec_default(const struct cpu_family *family, bool with_callgraph) {
    struct event_spec spec = {.kernel = true, .user = true};
    snprintf(spec.name, sizeof spec.name, "%s", family->events[0].name);
    spec.count = with_callgraph ? event_least_count(spec.name, true) : DEFAULT_COUNT;
    return spec;
}

struct error *event_spec_check_count(const struct event_spec *spec, bool with_callgraph) {
    uint64_t least = event_least_count(spec->name, with_callgraph);
    if (spec->count >= least)
        return NULL;
    return error_hint(
        error_new("the count %" PRIu64 " for %s is below its minimum of %" PRIu64 "%s", spec->count,
                  spec->name, least, with_callgraph ? " with call graphs" : ""),
        "%s:%" PRIu64, spec->name, least);
}

/* Without modifiers. A unit mask other than the usual one is for libpfm4 to understand. */
static char *scorch_name(const struct event_spec *spec) {
    const struct known_event *known = known_event_find(cpu_family_here(), spec->name);
    if (*spec->mask_name)
        return string_format("%s:%s", spec->name, spec->mask_name);
    if (spec->mask && (!known || spec->mask != known->mask))
        return string_format("%s:0x%" PRIx64, spec->name, spec->mask);
    if (!known || known->generic)
        return string_copy(known ? known->generic : spec->name);
    return string_format("r%x", known->code);
}

static struct error *add_named(const char *name, const struct event_spec *spec, enum event_use use,
                               struct plan *plan) {
    AUTO_FREE char *full = string_format("%s%s", name,
                                         !spec->kernel ? ":u"
                                         : !spec->user ? ":k"
                                                       : "");
    struct event_catalog catalog = event_catalog_of(SYSFS, vendor_events(), &plan->arena);
    size_t before = plan->events.len;
    struct error *err = events_parse(&catalog, full, &plan->events);
    err = err ? err : event_check(vec_last(&plan->events), use, &plan->arena);
    plan->events.len = before + !err;
    return err;
}

static bool needs_timer(const struct event_spec *spec) {
    if (!event_name_is_cycles(spec->name) || spec->mask || *spec->mask_name)
        return false;
    struct error *why = events_probe_cycles();
    bool is_missing = why;
    error_free(why);
    return is_missing;
}

static uint64_t timer_period(uint64_t cycles, const struct plan *plan) {
    uint64_t mhz = system_cpu_mhz();
    double ns = (double)cycles * 1000 / (double)(mhz ? mhz : ASSUMED_MHZ);
    uint64_t period = ns < 1e18 ? (uint64_t)ns / PERIOD_STEP * PERIOD_STEP : INT64_MAX;
    uint64_t least = plan->target != TARGET_COMMAND ? LEAST_PERIOD_OF_OTHERS
                     : plan->leaves_only            ? LEAST_PERIOD_OF_COMMAND
                                                    : LEAST_PERIOD_WITH_STACKS;
    return period > least ? period : least;
}

struct error *event_spec_plan(struct event_spec *spec, enum event_use use, struct plan *plan) {
    struct error *err = refusal_of_profiling();
    if (err)
        return error_wrap(err, "cannot profile");
    bool falls_back = needs_timer(spec);
    AUTO_FREE char *name = falls_back ? string_copy(event_timer().name) : scorch_name(spec);
    err = add_named(name, spec, use, plan);
    if (err)
        return error_hint(error_wrap(err, "cannot use the event %s%s", spec->name,
                                     strchr(name, ':') ? " with that unit mask" : ""),
                          "ophelp lists the events that work here");
    struct planned_event *event = vec_last(&plan->events);
    event->flags |= falls_back ? EVENT_FALLBACK : 0;
    event->period = falls_back && use == TO_SAMPLE ? timer_period(spec->count, plan) : spec->count;
    if (*spec->mask_name)
        spec->mask = event->attr.config >> 8 & 0xff;
    return NULL;
}

struct error *event_specs_plan_sampling(event_spec_vec *specs, struct plan *plan) {
    /* OProfile's layouts count samples, so each must stand for the same number of events. */
    plan->keeps_pace = true;
    if (!specs->len)
        vec_push(specs, event_spec_default(cpu_family_here(), !plan->leaves_only));
    vec_for_each (spec, specs) {
        struct error *err = event_spec_plan(spec, TO_SAMPLE, plan);
        err = err ? err : event_spec_check_count(spec, !plan->leaves_only);
        if (err)
            return err;
    }
    return NULL;
}

void note_fallback(const struct invocation *call, const struct plan *plan) {
    vec_for_each (event, &plan->events) {
        if (event->flags & EVENT_FALLBACK && event->period)
            tool_note(call,
                      "there is no usable cycle counter; using the timer, every %s of CPU time",
                      text_duration(event->period).text);
        else if (event->flags & EVENT_FALLBACK)
            tool_note(call,
                      "there is no usable cycle counter; using the timer, %s, which counts "
                      "nanoseconds of CPU time",
                      event->name);
    }
}
