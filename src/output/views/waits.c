/* The waits view: the places that wait, and how the threads' wall time splits. */
#include "output/views/wait_parts.h"
#include "symbols/names/bare_name.h"

#include <inttypes.h>

#define LEAST_SHARE 0.001

enum {
    USUAL_ROWS = 12,
    USUAL_IDLE_ROWS = 6,
    USUAL_THREADS = 8,
    SUMMARY_ROWS = 5,
    TRACED_ROWS = 3,
};

static void add_part(struct buffer *text, const char *name, uint64_t ns, uint64_t whole) {
    if (share_of(ns, whole) >= LEAST_SHARE)
        buffer_printf(text, "%s%s %s", text->len ? ", " : "", share_text(share_of(ns, whole)).text,
                      name);
}

static void print_split(const struct terminal *terminal, const struct waits_found *found) {
    const struct wall_split *total = &found->total;
    AUTO(buffer_free) struct buffer parts = {0};
    add_part(&parts, "running", total->running_ns, total->wall_ns);
    for (size_t kind = 0; kind < WAIT_KINDS; kind++)
        add_part(&parts, wait_kind_names[kind], total->kind_ns[kind], total->wall_ns);
    add_part(&parts, "idle", total->idle_ns, total->wall_ns);
    add_part(&parts, "lost", total->lost_ns, total->wall_ns);
    print_fact(terminal, "Threads", "%s in %s thread%s: %s", text_duration(total->wall_ns).text,
               text_count(found->threads.len).text, found->threads.len == 1 ? "" : "s",
               buffer_string(&parts));
    const struct concurrency *at_once = &found->concurrency;
    if (at_once->is_known)
        print_fact(terminal, "At once",
                   "%.2f running on average, %zu at most; all blocked for %s of the run",
                   at_once->mean_running, at_once->most_running,
                   share_text(at_once->stalled_share).text);
    if (wake_delay_is_notable(found))
        print_fact(terminal, "Woken",
                   "at least %s of the blocked time came after the wake-up, waiting for a CPU",
                   text_duration(at_once->wake_delay_ns).text);
}

static void put_length(struct table *table, const char *field, const char *title, uint64_t ns) {
    if (ns)
        table_weight(table, field, title, UNIT_NANOSECONDS, ns);
    else
        table_printf(table, title, COLUMN_NUMBER, "-");
}

static void put_row(struct table *table, const struct wait_row *row, uint64_t wall_ns) {
    double share = share_of(row->wait_ns, wall_ns);
    table->style = row->is_idle ? STYLE_PLAIN : style_of_share(share);
    table_weight(table, "wait_ns", row->is_idle ? "Idle" : "Waited", UNIT_NANOSECONDS,
                 row->wait_ns);
    if (wait_row_is_estimate(row))
        table_respell(table, "~%s", text_duration(row->wait_ns).text);
    table_count(table, "estimated_ns", NULL, row->estimated_ns);
    table_share(table, "share", "Share", share);
    table->style = STYLE_PLAIN;
    table_count(table, "count", "Waits", row->count);
    put_length(table, "p50_ns", output_is_wide(table->out) ? "Median" : NULL, row->p50_ns);
    put_length(table, "p99_ns", output_is_wide(table->out) ? "p99" : NULL, row->p99_ns);
    put_length(table, "max_ns", "Longest", row->max_ns);
    table_count(table, "threads", output_is_wide(table->out) ? "Threads" : NULL, row->threads);
    table_text(table, "kind", "Kind", wait_kind_names[row->kind]);
    table_respell(table, "%s", wait_row_kind_name(row));
    table_text(table, "purpose", NULL, wait_row_kind_name(row));
    table_name(table, "name", "Function", row->name);
    AUTO_FREE char *call = bare_name(row->call);
    table_text(table, "lock", "On", row->lock)->style = STYLE_DIM;
    if (row->locks > 1 && !row->is_idle)
        table_respell(table, "%s and %zu more", row->lock, row->locks - 1);
    else if (!*row->lock || row->is_idle)
        table_respell(table, "%s", call);
    table_count(table, "locks", NULL, row->locks);
    table_text(table, "call", NULL, row->call);
    table_text(table, "file", NULL, row->file);
    table_id(table, "line", NULL, row->line);
    table_bool(table, "estimated", wait_row_is_estimate(row));
    table_text(table, "module", NULL, row->module);
    table_bool(table, "idle", row->is_idle);
}

/* Text has one table for the idle rows and one for the others, and leaves out the small ones. */
static void print_rows(const struct report *report, const struct waits_found *found, bool idle,
                       size_t usual) {
    const struct terminal *terminal = report->out.terminal;
    struct table table = {.out = &report->out, .is_spaced = true};
    size_t shown = 0, left_out = 0, limit = report_row_limit(report, usual, found->rows.len);
    bool has_estimates = false;
    vec_for_each (row, &found->rows) {
        if (row->is_idle != idle)
            continue;
        bool is_small = share_of(row->wait_ns, found->total.wall_ns -
                                                   (idle ? 0 : found->total.idle_ns)) < LEAST_SHARE;
        if (shown == limit || (shown && is_small && report->top == TOP_DEFAULT)) {
            left_out++;
            continue;
        }
        table_row(&table);
        put_row(&table, row, found->total.wall_ns);
        has_estimates |= wait_row_is_estimate(row);
        shown++;
    }
    table_end(&table);
    if (left_out)
        terminal_printf(terminal, STYLE_DIM, "%s more (--top 0 shows all)%s",
                        text_count(left_out).text, has_estimates ? "; " : "");
    if (has_estimates)
        terminal_put(terminal, STYLE_DIM, "~ partly estimated from a sample of the stacks");
    if (left_out || has_estimates)
        terminal_newline(terminal);
}

static void print_callers(const struct terminal *terminal, const struct wait_row *row,
                          bool is_first) {
    AUTO(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "%s: ", wait_kind_names[row->kind]);
    add_wait_place(terminal, row, &text);
    if (is_first)
        terminal_newline(terminal);
    print_fact(terminal, is_first ? "Mostly in" : "", "%s", buffer_string(&text));
}

static void put_part(struct table *table, const char *name, const char *title, uint64_t ns,
                     uint64_t wall_ns) {
    AUTO_FREE char *field = string_format("%s_ns", name);
    table_count(table, field, title, ns)->style = ns ? STYLE_PLAIN : STYLE_DIM;
    table_respell(table, "%s", ns ? share_text(share_of(ns, wall_ns)).text : "-");
}

static void put_split(struct table *table, const struct wall_split *split) {
    static const char *const titles[WAIT_KINDS] = {"Lock", "I/O", "Sleep", "Preempted", "Other"};
    table_weight(table, "wall_ns", "Wall", UNIT_NANOSECONDS, split->wall_ns);
    table_count(table, "running_ns", NULL, split->running_ns);
    table_share(table, NULL, "Running", share_of(split->running_ns, split->wall_ns));
    for (size_t kind = 0; kind < WAIT_KINDS; kind++)
        put_part(table, wait_kind_names[kind], titles[kind], split->kind_ns[kind], split->wall_ns);
    put_part(table, "idle", "Idle", split->idle_ns, split->wall_ns);
    table_count(table, "lost_ns", NULL, split->lost_ns);
}

static void show_threads(const struct report *report, const struct waits_found *found,
                         size_t count) {
    const struct profile *profile = report->selection->profile;
    struct table table = {
        .out = &report->out, .member = "threads", .fields = "name,pid,tid", .is_spaced = true};
    for (size_t i = 0; i < count && table_row(&table); i++) {
        const struct profile_thread *thread =
            &profile->threads.items[found->threads.items[i].thread];
        put_split(&table, &found->threads.items[i]);
        table_text(&table, "name", "Thread", profile_string(profile, thread->name));
        table_respell(&table, "%s %" PRIu64, profile_string(profile, thread->name), thread->tid);
        table_id(&table, "pid", NULL, profile->processes.items[thread->process].pid);
        table_id(&table, "tid", NULL, thread->tid);
    }
    table_end(&table);
}

void print_waits_summary(const struct report *report) {
    AUTO(waits_found_free) struct waits_found found;
    waits_find(report->selection, &found);
    if (!found.total.wall_ns)
        return;
    print_split(report->out.terminal, &found);
    print_rows(report, &found, false, SUMMARY_ROWS);
}

static void print_waits(const struct report *report, const struct waits_found *found) {
    const struct terminal *terminal = report->out.terminal;
    print_split(terminal, found);
    print_rows(report, found, false, USUAL_ROWS);
    size_t traced = 0;
    vec_for_each (row, &found->rows)
        if (traced < TRACED_ROWS && !row->is_idle && *row->module && row->kind != WAIT_PREEMPTED &&
            share_of(row->wait_ns, found->total.wall_ns - found->total.idle_ns) >= LEAST_SHARE)
            print_callers(terminal, row, !traced++);
    print_rows(report, found, true, USUAL_IDLE_ROWS);
    size_t count = report_row_limit(report, USUAL_THREADS, found->threads.len);
    if (found->threads.len > 1)
        show_threads(report, found, count);
    if (count < found->threads.len)
        terminal_line(terminal, STYLE_DIM, "%s more (" SHOW_ALL_HINT ")",
                      text_count(found->threads.len - count).text);
}

static void json_totals(const struct output *out, const struct waits_found *found) {
    struct json *json = out->json;
    struct table split = {.out = out, .member = "split", .is_object = true};
    table_row(&split);
    put_split(&split, &found->total);
    table_end(&split);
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

static struct error *show(const struct report *report) {
    const struct output *out = &report->out;
    AUTO(waits_found_free) struct waits_found found;
    AUTO(findings_free) struct findings findings = {0};
    waits_find(report->selection, &found);
    findings_of_waits(&found, &findings);
    if (output_is_text(out)) {
        print_waits(report, &found);
        print_findings(out->terminal, &findings);
        return NULL;
    }
    if (out->json) {
        json_totals(out, &found);
        show_threads(report, &found, found.threads.len);
        json_findings(out->json, &findings);
    }
    struct table table = {.out = out,
                          .fields =
                              "name,module,kind,idle,wait_ns,estimated_ns,share,count,threads,"
                              "lock,locks,call,file,line,estimated,purpose,p50_ns,p99_ns,max_ns"};
    for (size_t i = 0; i < report_row_limit(report, 0, found.rows.len) && table_row(&table); i++)
        put_row(&table, &found.rows.items[i], found.total.wall_ns);
    table_end(&table);
    return NULL;
}

const struct view waits_view = {.show = show, .check = check_waits, .role = ROLE_WALL};
