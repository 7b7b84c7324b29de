#include "output/waits_view.h"

#include "base/file.h"
#include "output/run_facts.h"
#include "output/table.h"
#include "symbols/names/bare_name.h"

#include <inttypes.h>

#define LEAST_SHARE 0.001

enum {
    USUAL_ROWS = 12,
    USUAL_IDLE_ROWS = 6,
    USUAL_THREADS = 8,
    USUAL_PREEMPTED_ROWS = 2, /* where a thread was preempted is mostly chance */
    SUMMARY_ROWS = 5,
    TRACED_ROWS = 3,
};

static double share_of(uint64_t part, uint64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}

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
        print_fact(
            terminal, "At once",
            "%.2f running on average, %zu at most; serial for %s of the run, all blocked for %s",
            at_once->mean_running, at_once->most_running, share_text(at_once->serial_share).text,
            share_text(at_once->stalled_share).text);
    if (wake_delay_is_notable(found))
        print_fact(terminal, "Woken",
                   "at least %s of the blocked time came after the wake-up, waiting for a CPU",
                   text_duration(at_once->wake_delay_ns).text);
}

static void add_row(struct table *table, const struct wait_row *row, uint64_t wall_ns) {
    double share = share_of(row->wait_ns, wall_ns);
    enum style style = row->is_idle ? STYLE_PLAIN : style_of_share(share);
    bool is_estimate = wait_row_is_estimate(row);
    table_cell(table, style, "%s%s", is_estimate ? "~" : "", text_duration(row->wait_ns).text);
    table_cell(table, style, "%s", share_text(share).text);
    table_cell(table, STYLE_PLAIN, "%s", text_count(row->count).text);
    table_cell(table, STYLE_PLAIN, "%s", text_count(row->threads).text);
    table_cell(table, STYLE_PLAIN, "%s", wait_kind_names[row->kind]);
    table_cell(table, STYLE_PLAIN, "%s", row->name);
    AUTO_FREE char *call = bare_name(row->call);
    if (row->locks > 1 && !row->is_idle)
        table_cell(table, STYLE_DIM, "%s and %zu more", row->lock, row->locks - 1);
    else
        table_cell(table, STYLE_DIM, "%s", *row->lock && !row->is_idle ? row->lock : call);
}

static void print_rows(const struct report *report, const struct terminal *terminal,
                       const struct waits_found *found, bool idle, size_t usual) {
    AUTO(table_free) struct table table = {.terminal = terminal};
    table_column(&table, idle ? "Idle" : "Waited", COLUMN_NUMBER);
    table_column(&table, "Share", COLUMN_NUMBER);
    table_column(&table, "Waits", COLUMN_NUMBER);
    table_column(&table, "Threads", COLUMN_NUMBER);
    table_column(&table, "Kind", COLUMN_TEXT);
    table_column(&table, "Function", COLUMN_NAME);
    table_column(&table, "On", COLUMN_TEXT);
    size_t shown = 0, preempted = 0, left_out = 0,
           limit = report_row_limit(report, usual, found->rows.len);
    bool has_estimates = false;
    vec_for_each (row, &found->rows) {
        if (row->is_idle != idle)
            continue;
        bool is_small = share_of(row->wait_ns, found->total.wall_ns -
                                                   (idle ? 0 : found->total.idle_ns)) < LEAST_SHARE;
        is_small |= row->kind == WAIT_PREEMPTED && ++preempted > USUAL_PREEMPTED_ROWS;
        if (shown == limit || (shown && is_small && report->top == TOP_DEFAULT)) {
            left_out++;
            continue;
        }
        add_row(&table, row, found->total.wall_ns);
        has_estimates |= wait_row_is_estimate(row);
        shown++;
    }
    if (!shown)
        return;
    terminal_newline(terminal);
    table_print(&table);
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
    AUTO_FREE char *name = bare_name(row->name);
    buffer_printf(&text, "%s: %s", wait_kind_names[row->kind], name);
    if (*row->file)
        buffer_printf(&text, " (%s:%u)", path_base(row->file), row->line);
    for (size_t i = 0; i < WAIT_CALLERS && row->callers[i]; i++) {
        AUTO_FREE char *caller = bare_name(row->callers[i]);
        buffer_printf(&text, " %s %s", terminal->unicode ? "←" : "<-", caller);
    }
    if (is_first)
        terminal_newline(terminal);
    print_fact(terminal, is_first ? "Mostly in" : "", "%s", buffer_string(&text));
}

static void print_threads(const struct report *report, const struct terminal *terminal,
                          const struct waits_found *found) {
    const struct profile *profile = report->selection->profile;
    static const char *const titles[] = {"Wall",  "Running",   "Lock",  "I/O",
                                         "Sleep", "Preempted", "Other", "Idle"};
    AUTO(table_free) struct table table = {.terminal = terminal};
    for (size_t i = 0; i < ARRAY_LEN(titles); i++)
        table_column(&table, titles[i], COLUMN_NUMBER);
    table_column(&table, "Thread", COLUMN_TEXT);
    size_t count = report_row_limit(report, USUAL_THREADS, found->threads.len);
    for (const struct wall_split *split = found->threads.items;
         split < found->threads.items + count; split++) {
        table_cell(&table, STYLE_PLAIN, "%s", text_duration(split->wall_ns).text);
        table_cell(&table, STYLE_PLAIN, "%s",
                   share_text(share_of(split->running_ns, split->wall_ns)).text);
        for (size_t kind = 0; kind <= WAIT_KINDS; kind++) {
            uint64_t ns = kind < WAIT_KINDS ? split->kind_ns[kind] : split->idle_ns;
            table_cell(&table, ns ? STYLE_PLAIN : STYLE_DIM, "%s",
                       ns ? share_text(share_of(ns, split->wall_ns)).text : "-");
        }
        const struct profile_thread *thread = &profile->threads.items[split->thread];
        table_cell(&table, STYLE_PLAIN, "%s %" PRIu64, profile_string(profile, thread->name),
                   thread->tid);
    }
    terminal_newline(terminal);
    table_print(&table);
    if (count < found->threads.len) {
        terminal_printf(terminal, STYLE_DIM, "%s more (--top 0 shows all)",
                        text_count(found->threads.len - count).text);
        terminal_newline(terminal);
    }
}

void print_waits_summary(const struct report *report, const struct terminal *terminal) {
    AUTO(waits_found_free) struct waits_found found;
    waits_find(report->selection, &found);
    if (!found.total.wall_ns)
        return;
    print_split(terminal, &found);
    print_rows(report, terminal, &found, false, SUMMARY_ROWS);
}

struct error *waits_text(const struct report *report, const struct terminal *terminal) {
    AUTO(waits_found_free) struct waits_found found;
    waits_find(report->selection, &found);
    print_split(terminal, &found);
    print_rows(report, terminal, &found, false, USUAL_ROWS);
    size_t traced = 0;
    vec_for_each (row, &found.rows)
        if (traced < TRACED_ROWS && !row->is_idle && *row->module && row->kind != WAIT_PREEMPTED &&
            share_of(row->wait_ns, found.total.wall_ns - found.total.idle_ns) >= LEAST_SHARE)
            print_callers(terminal, row, !traced++);
    print_rows(report, terminal, &found, true, USUAL_IDLE_ROWS);
    if (found.threads.len > 1)
        print_threads(report, terminal, &found);
    AUTO(findings_free) struct findings findings = {0};
    findings_of_waits(&found, &findings);
    print_findings(terminal, &findings);
    return NULL;
}

struct error *waits_view_check(const struct selection *selection) {
    return profile_has_waits(selection->profile) ? NULL
                                                 : error_hint(error_new("waits were not recorded"),
                                                              "scorch record -A waits -- COMMAND");
}
