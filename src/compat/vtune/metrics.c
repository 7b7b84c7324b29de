#include "compat/vtune/metrics.h"

#include "analysis/caveats/cpu_time.h"
#include "base/clock.h"
#include "events/generic.h"

static void add(struct metrics *metrics, const struct selection *like, size_t event,
                struct metric metric) {
    metric.selection = selection_of_event(like, (uint8_t)event);
    vec_push(&metrics->list, metric);
}

/* Cycles become seconds through the CPU time that their samples were measured to cover. */
static void add_cpu_time(struct metrics *metrics, const struct selection *like) {
    const struct profile *profile = like->profile;
    for (size_t i = 0; i < profile->events.len; i++) {
        const struct event_info *info = &profile->events.items[i].info;
        if (!(info->flags & EVENT_CPU_TIME))
            continue;
        bool is_time = info->unit == UNIT_NANOSECONDS;
        double sampled_ns = (double)cpu_time_account(profile, (uint8_t)i).sampled_ns;
        if (!is_time && sampled_ns <= 0)
            continue;
        add(metrics, like, i, (struct metric){"CPU Time", FIGURE_SECONDS, .scale = 1.0 / SECOND});
        struct metric *metric = vec_last(&metrics->list);
        if (!is_time && metric->selection.all.weight)
            metric->scale *= sampled_ns / (double)metric->selection.all.weight;
        return;
    }
}

struct metrics metrics_usual(const struct selection *like) {
    const struct {
        enum event_role role;
        struct metric metric;
    } others[] = {
        {ROLE_WAIT, {"Wait Time", FIGURE_SECONDS, .scale = 1.0 / SECOND}},
        {ROLE_WAIT_COUNT, {"Wait Count", FIGURE_COUNT, .scale = 1}},
        {ROLE_HEAP_BYTES, {"Allocation Size", FIGURE_BYTES, .scale = 1}},
        {ROLE_HEAP_BLOCKS, {"Allocations", FIGURE_COUNT, .scale = 1}},
    };
    const struct profile *profile = like->profile;
    struct metrics metrics = {0};
    add_cpu_time(&metrics, like);
    for (size_t other = 0; other < ARRAY_LEN(others); other++)
        for (size_t i = 0; i < profile->events.len; i++)
            if (profile->events.items[i].info.role == others[other].role)
                add(&metrics, like, i, others[other].metric);
    return metrics.list.len ? metrics : metrics_of_events(like);
}

static bool is_software(const char *name) {
    AUTO_FREE char *plain = string_copy_n(name, strcspn(name, ":/"));
    struct event_code code;
    return generic_event_find(plain, &code) && code.type == PERF_TYPE_SOFTWARE;
}

struct metrics metrics_of_events(const struct selection *like) {
    struct metrics metrics = {0};
    for (size_t i = 0; i < like->profile->events.len; i++) {
        const char *name = like->profile->events.items[i].info.name;
        if (like->profile->events.items[i].info.role != ROLE_SAMPLED)
            continue;
        AUTO_FREE char *title =
            string_format("%s Event Count:%s", is_software(name) ? "Software" : "Hardware", name);
        add(&metrics, like, i,
            (struct metric){arena_string(&metrics.arena, title), FIGURE_COUNT, .scale = 1});
    }
    return metrics;
}

const struct metric *metrics_find(const struct metrics *metrics, enum event_role role) {
    vec_for_each (metric, &metrics->list) {
        const struct selection *selection = &metric->selection;
        if (selection->profile->events.items[selection->event].info.role == role)
            return metric;
    }
    return NULL;
}

void metrics_free(struct metrics *metrics) {
    vec_for_each (metric, &metrics->list)
        vec_free(&metric->selection.stacks);
    vec_free(&metrics->list);
    arena_free(&metrics->arena);
}
