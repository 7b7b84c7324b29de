#include "output/views/report.h"

#include "output/views/run_facts.h"

#define VIEWS(VIEW)                                                                                \
    VIEW("summary", summary_view)                                                                  \
    VIEW("flat", flat_view)                                                                        \
    VIEW("tree", tree_view)                                                                        \
    VIEW("callers", callers_view)                                                                  \
    VIEW("loops", loops_view)                                                                      \
    VIEW("timeline", timeline_view)                                                                \
    VIEW("ranks", ranks_view)                                                                      \
    VIEW("threads", threads_view)                                                                  \
    VIEW("waits", waits_view)                                                                      \
    VIEW("locks", locks_view)                                                                      \
    VIEW("critical-path", critical_path_view)                                                      \
    VIEW("longest", longest_view)                                                                  \
    VIEW("regions", regions_view)                                                                  \
    VIEW("memory", memory_view)                                                                    \
    VIEW("sharing", sharing_view)                                                                  \
    VIEW("heap", heap_view)                                                                        \
    VIEW("leaks", leaks_view)                                                                      \
    VIEW("uarch", uarch_view)

#define DECLARE(name, object) extern const struct view object;
#define ADDRESS(name, object) &(object),
#define NAME(name, object) name,

VIEWS(DECLARE)
const struct view *const views[] = {VIEWS(ADDRESS)};
const char *const view_names[] = {VIEWS(NAME) NULL};

uint8_t view_event(const struct view *view, const struct profile *profile, uint8_t otherwise) {
    size_t own = view->role ? profile_event_with(profile, view->role) : SIZE_MAX;
    return own < profile->events.len ? (uint8_t)own : otherwise;
}

static void json_head(struct json *json, const char *name, const struct report *report) {
    const struct selection *selection = report->selection;
    const struct profile *profile = selection->profile;
    const struct event_info *event =
        profile->events.len ? &profile->events.items[selection->event].info : NULL;
    json_string(json, "view", name);
    json_string(json, "by", grouping_names[report->grouping - groupings]);
    json_string(json, "event", event ? event->name : NULL);
    json_string(json, "weight_unit", event ? unit_name(event->unit) : NULL);
    json_bool(json, "weights_scaled", event && profile->events.items[selection->event].scaled);
    json_uint(json, "total_samples", selection->total.samples);
    json_uint(json, "total_weight", selection->total.weight);
    json_uint(json, "unfiltered_samples", selection->all.samples);
    json_uint(json, "unfiltered_weight", selection->all.weight);
    json_cpu_time(json, selection);
    json_caveats(json, report->caveats);
}

struct error *report_show(const char *name, const struct report *report) {
    for (size_t i = 0; i < ARRAY_LEN(views); i++) {
        if (strcmp(view_names[i], name) != 0)
            continue;
        if (report->out.json)
            json_head(report->out.json, name, report);
        return views[i]->show(report);
    }
    return error_new("there is no such view");
}
