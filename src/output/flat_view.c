#include "output/flat_view.h"

#include "base/file.h"
#include "output/row_cells.h"
#include "output/run_facts.h"
#include "output/table.h"
#include "recording/summed_events.h"

#include <inttypes.h>

enum {
    USUAL_ROWS = 30,
    WIDE_TERMINAL = 100,
};

struct error *flat_of_report(const struct report *report, flat_vec *rows) {
    struct error *err = flat_make(report->selection, report->grouping, rows);
    if (report->by_total)
        flat_sort_by_total(rows);
    return err;
}

/* The columns that say something about these rows. */
struct layout {
    bool samples, weight, total, module;
    unsigned fields;
    struct event_columns *others;
};

static struct label label_of(const struct report *report, const struct flat_row *row) {
    return grouping_label(report->grouping, report->selection->profile, row->key);
}

static struct layout choose_layout(const struct report *report, const struct terminal *terminal,
                                   const flat_vec *rows, size_t count, bool detailed) {
    const struct grouping *grouping = report->grouping;
    bool roomy = !terminal->width || terminal->width >= WIDE_TERMINAL;
    const struct selection *selection = report->selection;
    bool is_summed = event_is_summed(&selection->profile->events.items[selection->event].info);
    struct layout layout = {
        .samples = !is_summed && (detailed || grouping->owner_key),
        .weight = is_summed || roomy || grouping->owner_key,
        .total = grouping->place_key,
        .fields = grouping->fields & (LABEL_PID | LABEL_TID),
    };
    if (grouping == &groupings[BY_LINE])
        layout.fields |= LABEL_LINE;
    for (size_t i = 0; i < count; i++) {
        struct label label = label_of(report, &rows->items[i]),
                     first = label_of(report, rows->items);
        layout.module |= strcmp(label.module, roomy ? "" : first.module) != 0;
        layout.fields |= label.rank ? LABEL_RANK : 0;
        layout.fields |= strcmp(label.host, first.host) != 0 ? LABEL_HOST : 0;
    }
    layout.module &= grouping != &groupings[BY_MODULE];
    return layout;
}

static void add_columns(struct table *table, const struct report *report, struct layout layout) {
    const struct selection *selection = report->selection;
    uint64_t unit = selection->profile->events.items[selection->event].info.unit;
    table_column(table, layout.total ? "Self" : "Share", COLUMN_NUMBER);
    table_column(table, "", COLUMN_BAR);
    if (layout.weight)
        table_column(table,
                     unit == UNIT_NANOSECONDS ? "Time"
                     : unit == UNIT_BYTES     ? "Bytes"
                                              : "Events",
                     COLUMN_NUMBER);
    if (layout.samples)
        table_column(table, "Samples", COLUMN_NUMBER);
    if (layout.total)
        table_column(table, "Total", COLUMN_NUMBER);
    event_columns_begin(layout.others, table);
    if (layout.fields & LABEL_RANK)
        table_column(table, "Rank", COLUMN_NUMBER);
    if (layout.fields & LABEL_PID)
        table_column(table, "PID", COLUMN_NUMBER);
    if (layout.fields & LABEL_TID)
        table_column(table, "TID", COLUMN_NUMBER);
    if (layout.fields & LABEL_LINE)
        table_column(table, "Line", COLUMN_PATH);
    bool is_path =
        report->grouping == &groupings[BY_FILE] || report->grouping == &groupings[BY_RANK];
    table_column(table, report->grouping->title, is_path ? COLUMN_PATH : COLUMN_NAME);
    if (layout.module)
        table_column(table, "Module", COLUMN_TEXT);
    if (layout.fields & LABEL_HOST)
        table_column(table, "Host", COLUMN_TEXT);
}

static void add_label(struct table *table, struct layout layout, const struct label *label,
                      bool inlined) {
    if (layout.fields & LABEL_RANK && label->rank)
        table_cell(table, STYLE_PLAIN, "%" PRIu64, label->rank - 1);
    else if (layout.fields & LABEL_RANK)
        table_cell(table, STYLE_DIM, "-");
    if (layout.fields & LABEL_PID)
        table_cell(table, STYLE_PLAIN, "%" PRIu64, label->pid);
    if (layout.fields & LABEL_TID)
        table_cell(table, STYLE_PLAIN, "%" PRIu64, label->tid);
    if (layout.fields & LABEL_LINE && label->line)
        table_cell(table, STYLE_PLAIN, "%s:%" PRIu64,
                   table->terminal->width ? path_base(label->file) : label->file, label->line);
    else if (layout.fields & LABEL_LINE)
        table_cell(table, STYLE_DIM, "[no line]");
    table_cell(table, STYLE_PLAIN, "%s", label->name);
    if (inlined)
        table_note(table, "(inlined)");
    if (layout.module)
        table_cell(table, STYLE_DIM, "%s", label->module);
    if (layout.fields & LABEL_HOST)
        table_cell(table, STYLE_DIM, "%s", label->host);
}

static void add_row(struct table *table, const struct report *report, struct layout layout,
                    const struct flat_row *row, struct amount longest_bar) {
    const struct selection *selection = report->selection;
    uint64_t unit = selection->profile->events.items[selection->event].info.unit;
    double share = amount_share(row->self, selection->total);
    table_cell(table, style_of_share(share), "%s", share_text(share).text);
    table_bar(table, style_of_share(share), amount_share(row->self, longest_bar));
    if (layout.weight)
        table_cell(table, STYLE_PLAIN, "%s", weight_text(unit, row->self.weight).text);
    if (layout.samples)
        table_cell(table, STYLE_DIM, "%s", text_count(row->self.samples).text);
    if (layout.total)
        table_cell(table, STYLE_PLAIN, "%s",
                   share_text(amount_share(row->total, selection->total)).text);
    event_columns_add_cells(layout.others, table, row->key);
    struct label label = label_of(report, row);
    add_label(table, layout, &label, row->inlined);
}

void print_flat_table(const struct report *report, const struct terminal *terminal,
                      const flat_vec *rows, struct event_columns *others, size_t count,
                      bool detailed) {
    struct layout layout = choose_layout(report, terminal, rows, count, detailed);
    layout.others = others;
    struct amount longest_bar = {0}, rest = {0};
    size_t more = 0;
    for (size_t i = 0; i < rows->len; i++) {
        if (i < count && rows->items[i].self.weight > longest_bar.weight)
            longest_bar = rows->items[i].self;
        if (i >= count && (detailed || rows->items[i].self.samples)) {
            amount_add(&rest, rows->items[i].self);
            more++;
        }
    }
    AUTO(table_free) struct table table = {.terminal = terminal};
    add_columns(&table, report, layout);
    for (size_t i = 0; i < count; i++)
        add_row(&table, report, layout, &rows->items[i], longest_bar);
    table_print(&table);
    if (more) {
        terminal_printf(terminal, STYLE_DIM, "  %*s  in %s more%s",
                        (int)table.columns.items[0].width,
                        share_text(amount_share(rest, report->selection->total)).text,
                        text_count(more).text, detailed ? "; --top 0 shows all" : "");
        terminal_newline(terminal);
    }
    event_columns_explain(others, terminal);
}

struct error *flat_text(const struct report *report, const struct terminal *terminal) {
    AUTO_VEC flat_vec rows = {0};
    AUTO(event_columns_free) struct event_columns others = {0};
    struct error *err = flat_of_report(report, &rows);
    err = err ? err : event_columns_make(report, &rows, &others);
    if (err)
        return err;
    print_selection(terminal, report->selection);
    terminal_newline(terminal);
    print_flat_table(report, terminal, &rows, &others,
                     report_row_limit(report, USUAL_ROWS, rows.len), true);
    return NULL;
}

void put_flat_row(struct sheet *sheet, const struct report *report, const struct flat_row *row) {
    unsigned fields = report->grouping->fields;
    struct label label = label_of(report, row);
    row_label(sheet, fields, fields, &label, row->inlined);
    row_amount(sheet, row->self, report->selection->total);
    row_amount(sheet, row->total, report->selection->total);
}

struct error *flat_rows(const struct report *report, FILE *stream, struct json *json) {
    AUTO_VEC flat_vec rows = {0};
    AUTO(event_columns_free) struct event_columns others = {0};
    struct error *err = flat_of_report(report, &rows);
    err = err ? err : event_columns_make(report, &rows, &others);
    if (err)
        return err;
    AUTO_VEC string_vec columns = {0};
    row_columns(report->grouping->fields, &columns);
    event_columns_name(&others, &columns);
    struct sheet sheet = sheet_begin(stream, json, columns.items);
    for (size_t i = 0; i < report_row_limit(report, 0, rows.len) && !ferror(stream); i++) {
        put_flat_row(&sheet, report, &rows.items[i]);
        event_columns_put(&others, &sheet, rows.items[i].key);
    }
    sheet_end(&sheet);
    return NULL;
}
