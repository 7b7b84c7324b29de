/* The waits view as JSON and CSV. */
#include "output/waits_view.h"

static void json_split(struct json *json, const struct wall_split *split) {
    json_uint(json, "wall_ns", split->wall_ns);
    json_uint(json, "running_ns", split->running_ns);
    for (size_t kind = 0; kind < WAIT_KINDS; kind++) {
        AUTO_FREE char *key = string_format("%s_ns", wait_kind_names[kind]);
        json_uint(json, key, split->kind_ns[kind]);
    }
    json_uint(json, "idle_ns", split->idle_ns);
    json_uint(json, "lost_ns", split->lost_ns);
}

static void json_threads(struct json *json, const struct profile *profile,
                         const struct waits_found *found) {
    json_object(json, "split");
    json_split(json, &found->total);
    json_end_object(json);
    json_array(json, "threads");
    vec_for_each (split, &found->threads) {
        const struct profile_thread *thread = &profile->threads.items[split->thread];
        json_object(json, NULL);
        json_string(json, "name", profile_string(profile, thread->name));
        json_uint(json, "pid", profile->processes.items[thread->process].pid);
        json_uint(json, "tid", thread->tid);
        json_split(json, split);
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_concurrency(struct json *json, const struct waits_found *found) {
    const struct concurrency *concurrency = &found->concurrency;
    if (!concurrency->is_known) {
        json_null(json, "concurrency");
        return;
    }
    json_object(json, "concurrency");
    json_real(json, "mean_running", concurrency->mean_running);
    json_uint(json, "most_running", concurrency->most_running);
    json_real(json, "serial_share", concurrency->serial_share);
    json_real(json, "all_blocked_share", concurrency->stalled_share);
    json_uint(json, "wake_delay_ns", concurrency->wake_delay_ns);
    json_bool(json, "wake_delay_is_notable", wake_delay_is_notable(found));
    json_end_object(json);
}

static void sheet_row(struct sheet *sheet, const struct wait_row *row, uint64_t wall_ns) {
    sheet_text(sheet, row->name);
    sheet_text(sheet, row->module);
    sheet_text(sheet, wait_kind_names[row->kind]);
    sheet_bool(sheet, row->is_idle);
    sheet_uint(sheet, row->wait_ns);
    sheet_uint(sheet, row->estimated_ns);
    sheet_real(sheet, wall_ns ? (double)row->wait_ns / (double)wall_ns : 0);
    sheet_uint(sheet, row->count);
    sheet_uint(sheet, row->threads);
    sheet_text(sheet, row->lock);
    sheet_uint(sheet, row->locks);
    sheet_text(sheet, row->call);
    sheet_text(sheet, row->file);
    sheet_uint(sheet, row->line);
    sheet_bool(sheet, wait_row_is_estimate(row));
}

struct error *waits_rows(const struct report *report, FILE *stream, struct json *json) {
    static const char *const columns[] = {
        "name",    "module", "kind",  "idle", "wait_ns", "estimated_ns", "share",     "count",
        "threads", "lock",   "locks", "call", "file",    "line",         "estimated", NULL};
    AUTO(waits_found_free) struct waits_found found;
    waits_find(report->selection, &found);
    if (json) {
        json_threads(json, report->selection->profile, &found);
        json_concurrency(json, &found);
        AUTO(findings_free) struct findings findings = {0};
        findings_of_waits(&found, &findings);
        json_findings(json, &findings);
    }
    struct sheet sheet = sheet_begin(stream, json, columns);
    for (size_t i = 0; i < report_row_limit(report, 0, found.rows.len); i++)
        sheet_row(&sheet, &found.rows.items[i], found.total.wall_ns);
    sheet_end(&sheet);
    return NULL;
}
