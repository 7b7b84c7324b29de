/* The critical-path view: the functions whose time was elapsed time. */
#include "analysis/waits/critical_path.h"

#include "output/views/wait_parts.h"

#include <math.h>

#define LEAST_SHARE 0.002
#define NOTABLE_DOUBT 0.02

enum {
    USUAL_ROWS = 15,
    USUAL_THREADS = 6,
};

static double share_of_path(const struct critical_path *path, double ns) {
    return path->elapsed_ns ? ns / (double)path->elapsed_ns : 0;
}

static void put_row(struct table *table, const struct history *history,
                    const struct critical_path *path, const struct path_row *row) {
    static const char *const fields[PART_STATES] = {"running_ns", "queued_ns", "blocked_ns"};
    double share = share_of_path(path, row->ns);
    table->style = style_of_share(share);
    table_share(table, "share", "Share", share);
    table_weight(table, "path_ns", "On path", UNIT_NANOSECONDS, (uint64_t)row->ns);
    table->style = STYLE_PLAIN;
    table_weight(table, "cpu_ns", "All CPU", UNIT_NANOSECONDS, (uint64_t)row->cpu_ns)->style =
        STYLE_DIM;
    table_text(table, "state", "Mostly", row->state);
    table_name(table, "name", "Function", row->place.name);
    table_lane(table, "Thread", history, row->lane);
    for (size_t state = 0; state < PART_STATES; state++)
        table_count(table, fields[state], NULL, (uint64_t)row->state_ns[state]);
    table_text(table, "module", NULL, row->place.module);
    table_text(table, "file", NULL, row->place.file);
    table_id(table, "line", NULL, row->place.line);
    table_count(table, "first_ns", NULL, row->bounds.from);
    table_count(table, "last_ns", NULL, row->bounds.to);
}

static void show_threads(const struct report *report, const struct history *history,
                         const struct critical_path *path) {
    struct table table = {.out = &report->out, .member = "threads", .is_spaced = true};
    size_t count = report_row_limit(report, USUAL_THREADS, path->threads.len);
    for (size_t i = 0; i < count && table_row(&table); i++) {
        table_share(&table, "share", "Share",
                    share_of_path(path, (double)path->threads.items[i].ns));
        table_weight(&table, "path_ns", "On path", UNIT_NANOSECONDS, path->threads.items[i].ns);
        table_lane(&table, "Thread", history, path->threads.items[i].lane);
    }
    table_end(&table);
}

/* Why the path may not be the one that matters, or "". The caller frees it. */
static char *doubts_of(const struct critical_path *path) {
    struct buffer text = {0};
    if (!path->has_natural_end)
        buffer_add_text(
            &text,
            " The program did not end here: this is what its last active thread had waited for.");
    if (path->guessed_handovers)
        buffer_printf(&text, " %s of the handovers are inferred.",
                      text_count(path->guessed_handovers).text);
    if (share_of_path(path, (double)path->unfollowed_ns) >= NOTABLE_DOUBT)
        buffer_printf(&text, " %s of it is in waits whose end is unexplained.",
                      text_duration(path->unfollowed_ns).text);
    if (share_of_path(path, (double)path->summed_ns) >= NOTABLE_DOUBT)
        buffer_printf(&text,
                      " %s of it is estimated, where waits came too fast to follow one by one.",
                      text_duration(path->summed_ns).text);
    AUTO_FREE char *spaced = buffer_take_string(&text);
    return string_copy(spaced + (*spaced == ' '));
}

static void print_head(const struct terminal *terminal, const struct critical_path *path,
                       const char *doubts) {
    print_fact(
        terminal, "Path",
        "%s through %s thread%s, with %s handover%s: %s running, %s blocked, %s waiting for a CPU",
        text_duration(path->elapsed_ns).text, text_count(path->threads.len).text,
        path->threads.len == 1 ? "" : "s", text_count(path->handovers).text,
        path->handovers == 1 ? "" : "s",
        share_text(share_of_path(path, path->state_ns[PART_RUNNING])).text,
        share_text(share_of_path(path, path->state_ns[PART_BLOCKED])).text,
        share_text(share_of_path(path, path->state_ns[PART_QUEUED])).text);
    if (*doubts)
        print_fact(terminal, "", "%s", doubts);
}

static struct error *show(const struct report *report) {
    const struct output *out = &report->out;
    struct history *history = history_new(report->selection);
    AUTO(critical_path_free) struct critical_path path;
    AUTO(findings_free) struct findings findings = {0};
    critical_path_find(history, report->selection, &path);
    findings_of_path(&path, &findings);
    AUTO_FREE char *doubts = doubts_of(&path);
    size_t count = report_row_limit(report, USUAL_ROWS, path.rows.len);
    if (output_is_text(out)) {
        print_head(out->terminal, &path, doubts);
        while (report->top == TOP_DEFAULT && count > 1 &&
               share_of_path(&path, path.rows.items[count - 1].ns) < LEAST_SHARE)
            count--;
    } else if (out->json) {
        json_uint(out->json, "elapsed_ns", path.elapsed_ns);
        json_uint(out->json, "handovers", path.handovers);
        json_uint(out->json, "inferred_handovers", path.guessed_handovers);
        json_uint(out->json, "unexplained_ns", path.unfollowed_ns);
        json_uint(out->json, "estimated_ns", path.summed_ns);
        json_string(out->json, "doubts", doubts);
        json_findings(out->json, &findings);
        show_threads(report, history, &path);
    }
    struct table table = {
        .out = out,
        .fields = "name,module,path_ns,share,state,running_ns,queued_ns,blocked_ns,cpu_ns,"
                  "thread,pid,tid,file,line,first_ns,last_ns",
        .is_spaced = true,
        .rest = {.count = path.rows.len - count, .hint = SHOW_ALL_HINT}};
    for (size_t i = count; i < path.rows.len; i++)
        table.rest.share += share_of_path(&path, path.rows.items[i].ns);
    for (size_t i = 0; i < count && table_row(&table); i++)
        put_row(&table, history, &path, &path.rows.items[i]);
    table_end(&table);
    if (output_is_text(out)) {
        if (path.threads.len > 1)
            show_threads(report, history, &path);
        print_findings(out->terminal, &findings);
    }
    history_free(history);
    return NULL;
}

const struct view critical_path_view = {
    .show = show, .check = check_single_waits, .role = ROLE_WALL};
