#include "probes/accesses/plan.h"

#include "base/file.h"
#include "events/check.h"
#include "events/terms.h"
#include "machine/system.h"
#include "probes/heap/probe.h"

enum {
    /* A sample costs as much as many faults. Prime, so as not to keep step with the program. */
    FAULT_PERIOD = 61,
    /* For PEBS, 2 asks for the address of the instruction itself. 3 would compete for counter 0. */
    PEBS_PRECISION = 2,
    /* IBS samples operations of every kind, of which about a third touch memory. */
    IBS_FREQUENCY = 2999,
};

static bool has_event(const struct pmu *pmu, const char *name) {
    AUTO_FREE char *terms = pmu_event_text(pmu, name, "");
    return terms;
}

static struct error *home_of(const struct event_catalog *catalog, const struct pmu *pmu,
                             const char *terms, struct event_home *home) {
    struct planned_event scratch = {0};
    return event_terms_apply(catalog, pmu, terms, &scratch, home);
}

/* Where a core has mem-loads-aux, the kernel gives the source of a load only behind that event. */
static struct error *add_pebs(const struct event_catalog *catalog, const struct pmus *pmus,
                              const char *name, const char *leader, uint64_t flags,
                              planned_event_vec *events) {
    struct event_home *homes = arena_new(catalog->arena, (pmus->len + 1) * sizeof *homes);
    size_t count = 0;
    for (const struct pmu *pmu = pmus->items; pmu && pmu < pmus->items + pmus->len; pmu++) {
        if (!pmu->is_core || !has_event(pmu, name))
            continue;
        struct event_home lead = {0};
        struct error *err = home_of(catalog, pmu, name, &homes[count]);
        if (!err && leader && has_event(pmu, leader))
            err = home_of(catalog, pmu, leader, &lead);
        if (err)
            return err;
        homes[count++].leader_config = lead.config[0];
    }
    if (!count)
        return NULL;
    struct planned_event event = {
        .name = name,
        .attr = {.precise_ip = PEBS_PRECISION, .exclude_kernel = 1, .exclude_hv = 1},
        .flags =
            flags | EVENT_MEASURED_ADDRESSES | (count < pmus->kinds_of_core ? EVENT_SOME_CORES : 0),
        .homes = homes,
        .home_count = count,
    };
    event_home_apply(homes, &event.attr);
    vec_push(events, event);
    return NULL;
}

/* The driver refuses exclude_kernel unless `swfilt` asks it to filter, and always refuses
 * exclude_guest, exclude_host and exclude_idle. */
static struct error *add_ibs(const struct event_catalog *catalog, const struct pmu *pmu,
                             planned_event_vec *events) {
    struct event_home *home = arena_new(catalog->arena, sizeof *home);
    *home = (struct event_home){pmu, pmu->type};
    /* Counting operations, not cycles, gives each access the same chance. Old processors cannot. */
    error_free(pmu_set_term(pmu, "cnt_ctl", 1, home->config));
    struct error *unfiltered = pmu_set_term(pmu, "swfilt", 1, home->config);
    struct planned_event event = {
        .name = "ibs_op",
        .attr = {.exclude_kernel = !unfiltered},
        .flags = EVENT_MEASURED_ADDRESSES,
        .homes = home,
        .home_count = 1,
        .frequency = IBS_FREQUENCY,
    };
    error_free(unfiltered);
    event_home_apply(home, &event.attr);
    vec_push(events, event);
    return NULL;
}

struct error *memory_hardware_events(const struct event_catalog *catalog,
                                     planned_event_vec *events) {
    const struct pmus *pmus = &catalog->pmus;
    for (size_t i = 0; i < pmus->len; i++)
        if (strcmp(pmus->items[i].name, "ibs_op") == 0)
            return add_ibs(catalog, &pmus->items[i], events);
    struct error *err = add_pebs(catalog, pmus, "mem-loads", "mem-loads-aux", 0, events);
    return err ? err : add_pebs(catalog, pmus, "mem-stores", NULL, EVENT_ONLY_STORES, events);
}

struct error *memory_working_events(const struct event_catalog *catalog,
                                    planned_event_vec *events) {
    AUTO_VEC planned_event_vec described = {0};
    struct error *err = memory_hardware_events(catalog, &described);
    if (err)
        return err;
    if (!described.len)
        return error_new("the kernel offers neither Intel's PEBS nor AMD's IBS here");
    /* The loads come first, and the stores are of little use without them. */
    vec_for_each (event, &described) {
        err = event_check(event, TO_SAMPLE, catalog->arena);
        if (err && event == described.items)
            return error_wrap(err, "%s does not open", event->name);
        if (!err)
            vec_push(events, *event);
        error_free(err);
    }
    return NULL;
}

static struct error *refuse_estimate(struct error *no_hardware) {
    if (system_kernel_arch()->id != ARCH_X86_64)
        return error_hint(error_wrap(no_hardware,
                                     "the memory analysis estimates addresses only on x86-64, and "
                                     "this is %s",
                                     system_kernel_arch()->name),
                          "-e page-faults for the code that faults, or -e cache-misses where "
                          "`scorch events` lists it");
    return error_hint(error_wrap(no_hardware, "the memory analysis would have to estimate "
                                              "addresses, and this program has no disassembler"),
                      "run the whole `scorch record -A memory`, built for x86-64, on that machine");
}

/* Appends the processor's events, or says why not. */
static struct error *plan_hardware(const struct event_catalog *catalog,
                                   const struct memory_options *options,
                                   struct access_settings *settings, struct plan *plan) {
    if (options->method == MEMORY_METHOD_ESTIMATED)
        return error_new("--memory-method asks for that");
    AUTO_VEC planned_event_vec events = {0};
    struct error *err = memory_working_events(catalog, &events);
    if (err)
        return err;
    err = options->method == MEMORY_METHOD_AUTO ? options->check(catalog, &events) : NULL;
    if (err) {
        settings->why_estimated = arena_string(catalog->arena, err->message);
        return err;
    }
    vec_for_each (event, &events)
        vec_push(&plan->events, *event);
    return NULL;
}

struct error *memory_plan(const struct event_catalog *catalog, const struct memory_options *options,
                          struct plan *plan) {
    struct access_settings *settings = arena_new(catalog->arena, sizeof *settings);
    *settings =
        (struct access_settings){.decode_site = options->decode_site, .emulate = options->emulate};
    heap_plan(plan, (struct heap_settings){.serves_accesses = true});
    plan_add_probe(plan, &access_probe, settings);
    events_shared_timer(&plan->events);
    struct error *err = plan_hardware(catalog, options, settings, plan);
    if (err && options->method == MEMORY_METHOD_HARDWARE)
        return error_hint(error_wrap(err, "cannot sample loads and stores"),
                          "leave out --memory-method");
    if (err && (!options->decode_site || system_kernel_arch()->id != ARCH_X86_64))
        return refuse_estimate(err);
    if (err)
        events_shared_timer(&plan->events)->flags |= EVENT_ESTIMATED_ADDRESSES;
    error_free(err);
    vec_push(&plan->events,
             (struct planned_event){
                 .name = "page-faults",
                 .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS},
                 .flags = EVENT_FAULT_ADDRESSES,
                 .period = FAULT_PERIOD,
             });
    return NULL;
}
