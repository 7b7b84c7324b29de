#include "cli/options/events.h"

#include "collect/memory_plan.h"
#include "doctor/self_test.h"
#include "events/check.h"
#include "events/topdown.h"

/* Adds an analysis's events to the plan, and changes whatever else it needs to. */
typedef struct error *analysis_planner(const struct event_settings *settings,
                                       const struct event_catalog *catalog, struct plan *plan);

static struct error *plan_uarch(const struct event_settings *settings,
                                const struct event_catalog *catalog, struct plan *plan) {
    struct error *err = events_probe_cycles();
    if (err)
        return error_hint(error_wrap(err, "the uarch analysis needs hardware counters"),
                          "%s\nor look for hotspots, which the timer finds anywhere", err->hint);
    struct processor processor = processor_here();
    return topdown_plan(catalog, &processor, &plan->events);
}

static struct error *plan_waits(const struct event_settings *settings,
                                const struct event_catalog *catalog, struct plan *plan) {
    plan->follows_waits = true;
    vec_push(&plan->events, event_timer());
    return NULL;
}

static struct error *plan_memory(const struct event_settings *settings,
                                 const struct event_catalog *catalog, struct plan *plan) {
    plan->decode_site = access_site_decoder();
    return memory_plan(catalog, settings->memory_method, self_test_memory, plan);
}

#define ANALYSES(ANALYSIS)                                                                         \
    ANALYSIS("hotspots", NULL)                                                                     \
    ANALYSIS("waits", plan_waits)                                                                  \
    ANALYSIS("memory", plan_memory)                                                                \
    ANALYSIS("uarch", plan_uarch)

#define AS_NAME(name, planner) name,
#define AS_PLANNER(name, planner) planner,

static const char *const analysis_names[] = {ANALYSES(AS_NAME) NULL};
static analysis_planner *const planners[] = {ANALYSES(AS_PLANNER)};

static const char *const memory_methods[] = {[MEMORY_METHOD_AUTO] = "auto",
                                             [MEMORY_METHOD_HARDWARE] = "hardware",
                                             [MEMORY_METHOD_ESTIMATED] = "estimated",
                                             NULL};

const struct command_option event_options[] = {
    {'e', "event", "EVENT[,EVENT...]",
     "events by name, such as cycles:u,page-faults; `scorch events` lists them", option_texts,
     offsetof(struct event_settings, lists)},
    {'A', "analysis", "ANALYSIS", "what to find out", option_choice,
     offsetof(struct event_settings, analysis), .choices = analysis_names},
    {0, "memory-method", "METHOD", "how -A memory gets addresses; auto tests the hardware first",
     option_choice, offsetof(struct event_settings, memory_method), .choices = memory_methods},
    {0},
};

struct error *events_plan(const struct event_settings *settings, struct plan *plan) {
    analysis_planner *planner = planners[settings->analysis];
    if (settings->memory_method && planner != plan_memory)
        return usage_error("--memory-method goes with -A memory");
    if (!planner && !settings->lists.len)
        return NULL;
    struct event_catalog catalog = event_catalog_of(SYSFS, vendor_events(), &plan->arena);
    struct error *err = planner ? planner(settings, &catalog, plan) : NULL;
    if (err)
        return err;
    vec_for_each (list, &settings->lists)
        err = err ? err : events_parse(&catalog, *list, &plan->events);
    return err ? error_with_status(err, EXIT_USAGE) : NULL;
}

/* In frequency mode the kernel adjusts the period at each tick, so after a quiet spell one sample
 * stands for a whole burst, and after a burst the quiet code gets none. */
void events_set_usual_rates(struct plan *plan) {
    vec_for_each (event, &plan->events)
        if (!event_is_hardware(&event->attr) && !event_is_timer(&event->attr) &&
            !event->frequency && !event->period)
            event->period = 1;
}
