#include "output/table.h"
#include "base/clock.h"
#include "output/views/run_facts.h"
#include "top/top.h"

enum {
    LEAST_WIDTH_FOR_DETAIL = 60,
    LEAST_WIDTH_FOR_TOTAL = 32,
};

static const struct event_info *event_of(const struct browse *browse) {
    return &browse->profile->events.items[browse->event].info;
}

static double per_ns(const struct browse *browse, double amount) {
    return browse->duration_ns ? amount / (double)browse->duration_ns : 0;
}

void top_print_heading(const struct browse *browse, const struct terminal *terminal) {
    const struct event_info *event = event_of(browse);
    terminal_printf(terminal, STYLE_BOLD, "CPU %.0f%%",
                    100 * per_ns(browse, (double)browse->cpu_ns));
    if (browse->idle_ns)
        terminal_printf(terminal, STYLE_PLAIN, ", about %.0f%% idle",
                        100 * per_ns(browse, (double)browse->idle_ns));
    terminal_line(terminal, STYLE_PLAIN, "   last %s   %s sample%s of %s%s",
                  text_duration(browse->duration_ns).text, text_count(browse->all.samples).text,
                  browse->all.samples == 1 ? "" : "s", event->name,
                  event->flags & EVENT_NO_KERNEL ? ", user code only"
                  : event->flags & EVENT_NO_USER ? ", kernel only"
                                                 : "");
}

static void put_rate(struct table *table, const struct browse *browse, struct amount amount) {
    double rate = per_ns(browse, (double)amount.weight), cpus = rate * browse->cpu_ns_per_weight;
    if (browse->cpu_ns_per_weight <= 0)
        table_weight(table, NULL, "Per second", event_of(browse)->unit,
                     (uint64_t)(rate * SECOND + 0.5));
    else if (cpus < 1)
        table_printf(table, "CPU", COLUMN_NUMBER, "%6s", share_text(cpus).text);
    else
        table_printf(table, "CPU", COLUMN_NUMBER, "%5.1f%%", 100 * cpus);
}

/* Shares have a fixed width, so that the columns stay where they are as the figures change. */
static void put_row(struct table *table, const struct browse *browse,
                    const struct browse_row *row) {
    const struct grouping *by = browse_grouping(browse);
    size_t width = table->out->terminal->width ?: SIZE_MAX;
    bool is_caller = browse_shows_callers(browse), detailed = width >= LEAST_WIDTH_FOR_DETAIL;
    double share =
        is_caller ? amount_share(row->total, browse->callee) : amount_share(row->self, browse->all);
    const char *title = is_caller ? "Part" : by->place_key ? "Self" : "Share";
    table_printf(table, title, COLUMN_NUMBER, "%6s", share_text(share).text)->style =
        share > 0 ? style_of_share(share) : STYLE_DIM;
    table_bar(table, style_of_share(share), share);
    if (by->place_key && (width >= LEAST_WIDTH_FOR_TOTAL || browse->order == ORDER_TOTAL))
        table_printf(table, "Total", COLUMN_NUMBER, "%6s",
                     share_text(amount_share(row->total, browse->all)).text);
    if (detailed && !is_caller)
        put_rate(table, browse, row->self);
    if (detailed && by->fields & LABEL_PID)
        table_id(table, NULL, "PID", row->label.pid);
    if (detailed && by->fields & LABEL_TID)
        table_id(table, NULL, "TID", row->label.tid);
    table->style = row->is_code ? STYLE_PLAIN : STYLE_WARM;
    table_name(table, NULL, is_caller ? "Caller" : by->title, row->label.name)->note =
        row->inlined ? "(inlined)" : NULL;
    if (detailed && by == &groupings[BY_FUNCTION])
        table_text(table, NULL, "Module", row->label.module)->style = STYLE_DIM;
}

static const char *reason_for_no_rows(const struct browse *browse) {
    if (browse->unsearched)
        return "No row matches the filter.";
    if (browse->callee.samples)
        return "No callers: the stacks begin here.";
    return browse->all.samples ? "No samples here in this window."
                               : "No samples in this window. What sleeps or waits gives none.";
}

void top_print_rows(const struct browse *browse, const struct terminal *terminal, size_t first,
                    size_t count) {
    if (!browse->rows.len) {
        terminal_line(terminal, STYLE_DIM, "  %s", reason_for_no_rows(browse));
        return;
    }
    struct table table = {.out = &(struct output){.terminal = terminal}};
    for (size_t i = first; i < browse->rows.len && i - first < count && table_row(&table); i++)
        put_row(&table, browse, &browse->rows.items[i]);
    table_end(&table);
}

void top_print_snapshot(const struct browse *browse, const struct terminal *terminal, size_t rows) {
    time_t now = time(NULL);
    char clock[16] = "";
    strftime(clock, sizeof clock, "%H:%M:%S", localtime_r(&now, &(struct tm){0}));
    terminal_printf(terminal, STYLE_DIM, "%s   ", clock);
    top_print_heading(browse, terminal);
    top_print_rows(browse, terminal, 0, rows ? rows : SIZE_MAX);
    if (rows && rows < browse->rows.len) {
        struct amount rest = {0};
        for (size_t i = rows; i < browse->rows.len; i++)
            amount_add(&rest, browse->rows.items[i].self);
        terminal_line(terminal, STYLE_DIM, "  %6s  in %s more",
                      share_text(amount_share(rest, browse->all)).text,
                      text_count(browse->rows.len - rows).text);
    }
    print_caveats(terminal, &browse->caveats);
    terminal_newline(terminal);
}
