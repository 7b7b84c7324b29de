#include "output/table.h"
#include "base/clock.h"
#include "output/run_facts.h"
#include "top/top.h"

#include <inttypes.h>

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
    terminal_printf(terminal, STYLE_PLAIN, "   last %s   %s sample%s of %s%s",
                    text_duration(browse->duration_ns).text, text_count(browse->all.samples).text,
                    browse->all.samples == 1 ? "" : "s", event->name,
                    event->flags & EVENT_NO_KERNEL ? ", user code only"
                    : event->flags & EVENT_NO_USER ? ", kernel only"
                                                   : "");
    terminal_newline(terminal);
}

struct layout {
    bool callers, rate, total, module;
    unsigned fields;
};

static struct layout choose_layout(const struct browse *browse, size_t width) {
    const struct grouping *grouping = browse_grouping(browse);
    bool detailed = !width || width >= LEAST_WIDTH_FOR_DETAIL;
    bool callers = browse_shows_callers(browse);
    return (struct layout){
        .callers = callers,
        .rate = detailed && !callers,
        .total = grouping->place_key &&
                 (!width || width >= LEAST_WIDTH_FOR_TOTAL || browse->order == ORDER_TOTAL),
        .module = detailed && grouping == &groupings[BY_FUNCTION],
        .fields = grouping->fields & (detailed ? LABEL_PID | LABEL_TID : 0),
    };
}

static void add_columns(struct table *table, const struct browse *browse, struct layout layout) {
    const struct grouping *grouping = browse_grouping(browse);
    table_column(table,
                 layout.callers        ? "Part"
                 : grouping->place_key ? "Self"
                                       : "Share",
                 COLUMN_NUMBER);
    table_column(table, "", COLUMN_BAR);
    if (layout.total)
        table_column(table, "Total", COLUMN_NUMBER);
    if (layout.rate)
        table_column(table, browse->cpu_ns_per_weight > 0 ? "CPU" : "Per second", COLUMN_NUMBER);
    if (layout.fields & LABEL_PID)
        table_column(table, "PID", COLUMN_NUMBER);
    if (layout.fields & LABEL_TID)
        table_column(table, "TID", COLUMN_NUMBER);
    table_column(table, layout.callers ? "Caller" : grouping->title, COLUMN_NAME);
    if (layout.module)
        table_column(table, "Module", COLUMN_TEXT);
}

static void add_rate(struct table *table, const struct browse *browse, struct amount amount) {
    double rate = per_ns(browse, (double)amount.weight), cpus = rate * browse->cpu_ns_per_weight;
    if (browse->cpu_ns_per_weight <= 0)
        table_cell(table, STYLE_PLAIN, "%s",
                   weight_text(event_of(browse)->unit, (uint64_t)(rate * SECOND + 0.5)).text);
    else if (cpus < 1)
        table_cell(table, STYLE_PLAIN, "%6s", share_text(cpus).text);
    else
        table_cell(table, STYLE_PLAIN, "%5.1f%%", 100 * cpus);
}

static void add_row(struct table *table, const struct browse *browse, struct layout layout,
                    const struct browse_row *row) {
    double share = layout.callers ? amount_share(row->total, browse->callee)
                                  : amount_share(row->self, browse->all);
    table_cell(table, share > 0 ? style_of_share(share) : STYLE_DIM, "%6s", share_text(share).text);
    table_bar(table, style_of_share(share), share);
    if (layout.total)
        table_cell(table, STYLE_PLAIN, "%6s",
                   share_text(amount_share(row->total, browse->all)).text);
    if (layout.rate)
        add_rate(table, browse, row->self);
    if (layout.fields & LABEL_PID)
        table_cell(table, STYLE_PLAIN, "%" PRIu64, row->label.pid);
    if (layout.fields & LABEL_TID)
        table_cell(table, STYLE_PLAIN, "%" PRIu64, row->label.tid);
    table_cell(table, row->is_code ? STYLE_PLAIN : STYLE_WARM, "%s", row->label.name);
    if (row->inlined)
        table_note(table, "(inlined)");
    if (layout.module)
        table_cell(table, STYLE_DIM, "%s", row->label.module);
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
        terminal_printf(terminal, STYLE_DIM, "  %s", reason_for_no_rows(browse));
        terminal_newline(terminal);
        return;
    }
    struct layout layout = choose_layout(browse, terminal->width);
    AUTO(table_free) struct table table = {.terminal = terminal};
    add_columns(&table, browse, layout);
    for (size_t i = first; i < browse->rows.len && i - first < count; i++)
        add_row(&table, browse, layout, &browse->rows.items[i]);
    table_print(&table);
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
        terminal_printf(terminal, STYLE_DIM, "  %6s  in %s more",
                        share_text(amount_share(rest, browse->all)).text,
                        text_count(browse->rows.len - rows).text);
        terminal_newline(terminal);
    }
    print_caveats(terminal, &browse->caveats);
    terminal_newline(terminal);
}
