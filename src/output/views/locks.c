/* The locks view: each lock that was waited for, who waited, and who held it. */
#include "analysis/waits/locks.h"

#include "base/file.h"
#include "output/views/wait_parts.h"
#include "symbols/names/bare_name.h"

#include <math.h>
#include <sys/param.h>

#define LEAST_PART 0.01 /* of a lock's waiting, for a line in text */

enum {
    USUAL_ROWS = 10,
    DETAILED_ROWS = 3,
    USUAL_PARTIES = 4,
    MOST_HOLDERS = 50,
};

static void put_place(struct table *table, const char *file, uint32_t line) {
    table_text(table, "file", NULL, file);
    table_id(table, "line", NULL, line);
    table_printf(table, "Line", COLUMN_PATH, line ? "%s:%u" : "%.0s", path_base(file), line)
        ->style = STYLE_DIM;
}

static bool shows_party(const struct report *report, const struct lock_row *row, size_t index,
                        double ns) {
    return !output_is_text(&report->out) ||
           (index < USUAL_PARTIES && (!index || ns >= LEAST_PART * (double)row->wait_ns));
}

static void show_holders(const struct report *report, const struct history *history,
                         const struct lock_row *row) {
    struct table table = {.out = &report->out, .member = "holders"};
    for (size_t i = 0; i < MIN(row->holders.len, MOST_HOLDERS); i++) {
        const struct lock_holder *holder = &row->holders.items[i];
        if (!shows_party(report, row, i, holder->wait_ns) || !table_row(&table))
            break;
        table_weight(&table, "wait_ns", "Caused", UNIT_NANOSECONDS, (uint64_t)holder->wait_ns);
        table_name(&table, "name", "Holder", holder->name);
        put_place(&table, holder->file, holder->line);
        table_text(&table, "state", "State", holder->state);
        table_name(&table, "doing", "In", holder->doing);
        table_lane(&table, "Thread", history, holder->lane);
        struct json *json = table_nest(&table);
        if (json)
            json_stack(json, "stack", report->selection, holder->stack);
    }
    table_end(&table);
}

static void show_waiters(const struct report *report, const struct lock_row *row) {
    struct table table = {.out = &report->out, .member = "waiters"};
    for (size_t i = 0; i < row->waiters.len; i++) {
        const struct lock_waiter *waiter = &row->waiters.items[i];
        if (!shows_party(report, row, i, (double)waiter->place.wait_ns) || !table_row(&table))
            break;
        bool has_line = waiter->name == waiter->place.name;
        table_weight(&table, "wait_ns", "Waited", UNIT_NANOSECONDS, waiter->place.wait_ns);
        table_name(&table, "name", "Waiter", waiter->name);
        put_place(&table, has_line ? waiter->place.file : "", has_line ? waiter->place.line : 0);
        table_count(&table, "count", "Waits", waiter->place.count);
    }
    table_end(&table);
}

static void put_row(struct table *table, const struct lock_row *row) {
    bool is_estimate = row->estimated_ns > row->wait_ns / 20;
    table->style = style_of_share(row->share);
    table_weight(table, "wait_ns", "Waited", UNIT_NANOSECONDS, row->wait_ns);
    if (is_estimate)
        table_respell(table, "~%s", text_duration(row->wait_ns).text);
    table_share(table, "share", "Share", row->share);
    table->style = STYLE_PLAIN;
    table_count(table, "count", "Waits", row->count);
    if (row->longest) {
        table_weight(table, "max_ns", "Longest", UNIT_NANOSECONDS, row->max_ns);
        table_count(table, "max_start_ns", NULL, row->longest->from);
        table_count(table, "threads", NULL, row->threads);
    } else {
        table_printf(table, "Longest", COLUMN_NUMBER, "-");
    }
    table_share(table, "gain", "Gain", row->gain);
    table_text(table, "lock", "Lock", row->name);
    if (row->instances > 1)
        table_respell(table, "%s (%s of them)", row->name, text_count(row->instances).text);
    table_name(table, "holder", "Held by", row->holders.len ? row->holders.items->name : NULL);
    if (row->holders.len && lock_holders_are_inferred(row))
        table_respell(table, "~%s", row->holders.items->name);
    table_text(table, "site", NULL, row->site);
    table_count(table, "instances", NULL, row->instances);
    table_count(table, "handover_ns", NULL, row->handover_ns);
    table_bool(table, "estimated", is_estimate);
    table_bool(table, "holders_inferred", lock_holders_are_inferred(row));
}

static void print_details(const struct report *report, const struct waits_found *waits,
                          const struct lock_row *row) {
    const struct terminal *terminal = report->out.terminal;
    terminal_newline(terminal);
    terminal_line(terminal, STYLE_BOLD, "%s", row->name);
    show_holders(report, waits->history, row);
    show_waiters(report, row);
    if ((double)row->handover_ns >= 10 * LEAST_PART * (double)row->wait_ns)
        terminal_line(terminal, STYLE_DIM,
                      "  %s of the waiting came after the release, for want of a CPU",
                      text_duration(row->handover_ns).text);
}

static void print_rest(const struct report *report, const struct waits_found *waits,
                       const struct locks *locks, size_t count) {
    const struct terminal *terminal = report->out.terminal;
    if (!count)
        terminal_line(terminal, STYLE_PLAIN, "No thread waited for a lock.");
    if (count < locks->rows.len)
        terminal_line(terminal, STYLE_DIM, "%s more (" SHOW_ALL_HINT ")",
                      text_count(locks->rows.len - count).text);
    if (count && !isnan(locks->rows.items->gain))
        terminal_line(terminal, STYLE_DIM,
                      "Gain: an estimate of the elapsed time saved without these waits");
    for (size_t i = 0; i < count && (i < DETAILED_ROWS || report->top != TOP_DEFAULT); i++)
        print_details(report, waits, &locks->rows.items[i]);
}

static struct error *show(const struct report *report) {
    const struct output *out = &report->out;
    AUTO(waits_found_free) struct waits_found waits;
    AUTO(locks_free) struct locks locks;
    AUTO(findings_free) struct findings findings = {0};
    waits_find(report->selection, &waits);
    locks_find(&waits, report_row_limit(report, USUAL_ROWS, SIZE_MAX), &locks);
    findings_of_locks(&waits, &locks, &findings);
    if (out->json)
        json_findings(out->json, &findings);
    size_t count = report_row_limit(report, USUAL_ROWS, locks.rows.len);
    struct table table = {
        .out = out,
        .fields = "lock,wait_ns,share,count,max_ns,max_start_ns,threads,gain,holder,site,"
                  "instances,handover_ns,estimated,holders_inferred"};
    for (size_t i = 0; i < count && table_row(&table); i++) {
        put_row(&table, &locks.rows.items[i]);
        if (!table_nest(&table))
            continue;
        show_waiters(report, &locks.rows.items[i]);
        show_holders(report, waits.history, &locks.rows.items[i]);
    }
    table_end(&table);
    if (output_is_text(out)) {
        print_rest(report, &waits, &locks, count);
        print_findings(out->terminal, &findings);
    }
    return NULL;
}

const struct view locks_view = {.show = show, .check = check_waits, .role = ROLE_WALL};
