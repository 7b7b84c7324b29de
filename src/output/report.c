#include "output/report.h"

#include "output/flat_view.h"
#include "output/heap_view.h"
#include "output/memory_view.h"
#include "output/ranks_view.h"
#include "output/run_facts.h"
#include "output/summary_view.h"
#include "output/tree_view.h"
#include "output/uarch_view.h"
#include "output/waits_view.h"

#define VIEWS(VIEW)                                                                                \
    VIEW("summary", summary_text, summary_rows, .text_has_caveats = true)                          \
    VIEW("flat", flat_text, flat_rows)                                                             \
    VIEW("tree", tree_text, tree_rows)                                                             \
    VIEW("callers", callers_text, callers_rows, .needs_code = true)                                \
    VIEW("ranks", ranks_text, ranks_rows, .check = ranks_check, .needs_code = true,                \
         .compares_inputs = true)                                                                  \
    VIEW("waits", waits_text, waits_rows, .check = waits_view_check, .event = EVENT_WALL)          \
    VIEW("memory", memory_text, memory_rows, .check = memory_check)                                \
    VIEW("sharing", sharing_text, sharing_rows, .check = memory_check)                             \
    VIEW("heap", heap_text, heap_rows, .check = heap_check, .event = HEAP_BYTES_EVENT)             \
    VIEW("uarch", uarch_text, uarch_rows, .check = uarch_check)

#ifdef __wasm__ /* The viewer's engine has no terminal, and is smaller without the code for one.   \
                 */
#define AS_VIEW(name, text, ...) {name, NULL, __VA_ARGS__},
#else
#define AS_VIEW(...) {__VA_ARGS__},
#endif
#define AS_NAME(name, ...) name,

const struct view views[] = {VIEWS(AS_VIEW)};
const char *const view_names[] = {VIEWS(AS_NAME) NULL};

uint8_t view_event(const struct view *view, const struct profile *profile, uint8_t otherwise) {
    size_t own = view->event ? profile_event_named(profile, view->event) : SIZE_MAX;
    return own < profile->events.len ? (uint8_t)own : otherwise;
}

struct error *report_json_members(const struct view *view, const struct report *report,
                                  struct json *json) {
    const struct selection *selection = report->selection;
    const struct profile *profile = selection->profile;
    const struct event_info *event =
        profile->events.len ? &profile->events.items[selection->event].info : NULL;
    json_string(json, "view", view->name);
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
    return view->rows(report, json->stream, json);
}

struct error *report_json(const struct view *view, const struct report *report, FILE *stream) {
    struct json json = {stream};
    json_object(&json, NULL);
    struct error *err = report_json_members(view, report, &json);
    if (!err)
        json_end_object(&json);
    return err;
}
