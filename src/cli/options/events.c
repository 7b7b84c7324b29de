#include "cli/options/events.h"

#include "doctor/self_test.h"
#include "events/check.h"
#include "events/refusal.h"
#include "events/topdown.h"
#include "probes/accesses/plan.h"
#include "probes/heap/probe.h"
#include "probes/waits/probe.h"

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
    return waits_plan(plan);
}

static struct error *plan_memory(const struct event_settings *settings,
                                 const struct event_catalog *catalog, struct plan *plan) {
    struct memory_options options = {.method = settings->memory_method,
                                     .check = self_test_memory,
                                     .decode_site = access_site_decoder(),
                                     .emulate = access_emulator()};
    return memory_plan(catalog, &options, plan);
}

static struct error *plan_heap(const struct event_settings *settings,
                               const struct event_catalog *catalog, struct plan *plan) {
    if (plan->target != TARGET_COMMAND)
        return error_hint(error_new("-A heap loads a library into a program as that starts, so it "
                                    "takes none of -p, -a and --cgroup"),
                          "scorch record -A heap -- COMMAND");
    heap_plan(plan, (struct heap_settings){.is_exact = settings->is_exact});
    return NULL;
}

struct analysis {
    analysis_planner *plan; /* NULL if any recording serves */
    bool has_probe;         /* so it needs samples, and not only counts */
    const char *why_alone;  /* why no other analysis can run beside it, or NULL */
};

/* They are planned in this order, whatever the order on the command line. */
#define ANALYSES(ANALYSIS)                                                                         \
    ANALYSIS("hotspots", .plan = NULL)                                                             \
    ANALYSIS("waits", .plan = plan_waits, .has_probe = true)                                       \
    ANALYSIS("memory", .plan = plan_memory, .has_probe = true)                                     \
    ANALYSIS("heap", .plan = plan_heap, .has_probe = true)                                         \
    ANALYSIS("uarch", .plan = plan_uarch,                                                          \
             .why_alone = "its counters would count the work that the other adds to the program")

#define AS_NAME(name, ...) name,
#define AS_ROW(name, ...) {__VA_ARGS__},

static const char *const analysis_names[] = {ANALYSES(AS_NAME) NULL};
static const struct analysis analyses[] = {ANALYSES(AS_ROW)};

static struct error *option_analyses(const struct command_option *option, const char *value,
                                     void *field) {
    AUTO_FREE char *list = string_copy(value);
    for (char *rest = list, *name; (name = strsep(&rest, ","));) {
        unsigned row;
        struct error *err = option_choice(option, name, &row);
        if (err)
            return err;
        *(unsigned *)field |= 1U << row;
    }
    return NULL;
}

static const char *const memory_methods[] = {[MEMORY_METHOD_AUTO] = "auto",
                                             [MEMORY_METHOD_HARDWARE] = "hardware",
                                             [MEMORY_METHOD_ESTIMATED] = "estimated",
                                             NULL};

const struct command_option event_options[] = {
    {'e', "event", "EVENT[,EVENT...]",
     "events by name, such as cycles:u,page-faults; `scorch events` lists them", option_texts,
     offsetof(struct event_settings, lists)},
    {'A', "analysis", "ANALYSIS[,ANALYSIS...]", "what to find out", option_analyses,
     offsetof(struct event_settings, analyses), .choices = analysis_names},
    {0, "exact", NULL, "with -A heap: count every allocation, in place of sampling them",
     option_flag, offsetof(struct event_settings, is_exact)},
    {0, "memory-method", "METHOD", "how -A memory gets addresses; auto tests the hardware first",
     option_choice, offsetof(struct event_settings, memory_method), .choices = memory_methods},
    {0},
};

/* Whether that row was asked for, and has something to plan. */
static bool is_chosen(const struct event_settings *settings, size_t row) {
    return settings->analyses >> row & 1 && analyses[row].plan;
}

const char *events_sampling_analysis(const struct event_settings *settings) {
    for (size_t row = 0; row < ARRAY_LEN(analyses); row++)
        if (is_chosen(settings, row) && analyses[row].has_probe)
            return analysis_names[row];
    return NULL;
}

struct error *event_settings_check(const struct event_settings *settings) {
    bool has_memory = false, has_heap = false;
    for (size_t row = 0; row < ARRAY_LEN(analyses); row++) {
        if (!is_chosen(settings, row))
            continue;
        has_memory |= analyses[row].plan == plan_memory;
        has_heap |= analyses[row].plan == plan_heap;
        for (size_t other = 0; analyses[row].why_alone && other < ARRAY_LEN(analyses); other++)
            if (other != row && is_chosen(settings, other))
                return error_hint(usage_error("-A %s does not go with -A %s: %s",
                                              analysis_names[row], analysis_names[other],
                                              analyses[row].why_alone),
                                  "one run for each");
    }
    if (settings->is_exact && !has_heap && !has_memory)
        return usage_error("--exact goes with -A heap");
    return settings->memory_method && !has_memory
               ? usage_error("--memory-method goes with -A memory")
               : NULL;
}

struct error *events_plan(const struct event_settings *settings, struct plan *plan) {
    struct error *err = event_settings_check(settings);
    if (err || (!settings->analyses && !settings->lists.len))
        return err;
    /* Otherwise an analysis would take the refusal of its events for a lack in the kernel. */
    if (events_sampling_analysis(settings) && (err = refusal_of_profiling()))
        return error_wrap(err, "cannot profile");
    struct event_catalog catalog = event_catalog_of(SYSFS, vendor_events(), &plan->arena);
    for (size_t row = 0; !err && row < ARRAY_LEN(analyses); row++)
        if (is_chosen(settings, row))
            err = analyses[row].plan(settings, &catalog, plan);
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
