#include "output/uarch_view.h"

#include "output/event_columns.h"
#include "output/flat_view.h"
#include "output/row_cells.h"
#include "output/run_facts.h"

#include <inttypes.h>
#include <math.h>

enum {
    USUAL_ROWS = 20,
    MEANING_INDENT = 27,
};

static const char *const fate_headings[SLOT_FATE_COUNT] = {"Retire", "Bad spec", "Front", "Back",
                                                           "Other"};

struct counted_rows {
    flat_vec rows;
    struct event_table events;
};

static void counted_rows_free(struct counted_rows *counted) {
    vec_free(&counted->rows);
    event_table_free(&counted->events);
}

static struct error *find(const struct report *report, struct counted_rows *counted) {
    struct error *err = flat_of_report(report, &counted->rows);
    return err ? err
               : event_table_make(report->selection, report->grouping, report->by_total,
                                  &counted->rows, &counted->events);
}

bool uarch_applies(const struct profile *profile) {
    AUTO_VEC measure_vec events = {0};
    for (size_t i = 0; i < profile->events.len; i++) {
        const struct event_info *info = &profile->events.items[i].info;
        if (event_is_in_every_input(profile, (uint8_t)i))
            vec_push(&events, (struct measure){info->name, info->flags});
    }
    AUTO_VEC ratio_vec ratios = ratios_find(&events);
    return ratios.len || topdown_model_of(&events);
}

struct error *uarch_check(const struct selection *selection) {
    if (uarch_applies(selection->profile))
        return NULL;
    return error_hint(error_new("the uarch view needs hardware events, such as cycles together "
                                "with instructions, and those were not recorded in one run"),
                      "scorch record -A uarch -- COMMAND");
}

static bool is_hybrid(const struct event_table *events) {
    vec_for_each (column, &events->columns)
        if (events->profile->events.items[column->event].info.flags & EVENT_SOME_CORES)
            return true;
    return false;
}

static void print_slots(const struct terminal *terminal, const struct event_table *events) {
    struct topdown topdown = trusted_topdown(events, &events->whole);
    print_fact(terminal, "Slots", "%s %s%s",
               isnan(topdown.shares[SLOT_RETIRING]) ? "too few samples to divide the slots of"
                                                    : "what became of each chance to start an "
                                                      "operation, on",
               topdown_model_title(events->model),
               is_hybrid(events) ? " (performance cores only)" : "");
    for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++) {
        if (isnan(topdown.shares[fate]))
            continue;
        terminal_printf(terminal, STYLE_BOLD, "  %6s  ", share_text(topdown.shares[fate]).text);
        terminal_printf(terminal, STYLE_PLAIN, "%-17s", slot_fates[fate].title);
        terminal_wrap(terminal, STYLE_DIM, MEANING_INDENT, slot_fates[fate].meaning);
        terminal_newline(terminal);
    }
}

void print_uarch_overall(const struct terminal *terminal, const struct event_table *events) {
    AUTO(buffer_free) struct buffer text = {0};
    vec_for_each (ratio, &events->ratios) {
        double value = trusted_ratio(ratio, &events->whole);
        if (!isnan(value))
            buffer_printf(&text, "%s%s %s", text.len ? "; " : "",
                          ratio_text(ratio->kind->is_share, value).text, ratio->kind->phrase);
    }
    if (text.len || events->model)
        terminal_newline(terminal);
    if (text.len)
        print_fact(terminal, "Overall", "%s%s", buffer_string(&text),
                   event_table_is_scaled(events) ? " (from scaled counts)" : "");
    if (events->model)
        print_slots(terminal, events);
}

/* Those that the processor's formulas give at all. */
static bool has_fate(const struct event_table *events, enum slot_fate fate) {
    return events->model &&
           (fate != SLOT_OTHER_THREAD ||
            !isnan(topdown_of(events->model, &events->whole, &events->whole).shares[fate]));
}

static void add_figure(struct table *table, bool is_share, double value) {
    table_cell(table, isnan(value) ? STYLE_DIM : STYLE_PLAIN, "%s",
               ratio_text(is_share, value).text);
}

static void add_row(struct table *table, const struct report *report,
                    const struct event_table *events, const struct flat_row *row) {
    AUTO_VEC measure_vec measures = event_table_measures(events, row->key);
    struct topdown topdown = trusted_topdown(events, &measures);
    double share =
        amount_share(report->by_total ? row->total : row->self, report->selection->total);
    table_cell(table, style_of_share(share), "%s", share_text(share).text);
    vec_for_each (ratio, &events->ratios)
        add_figure(table, ratio->kind->is_share, trusted_ratio(ratio, &measures));
    for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++)
        if (has_fate(events, fate))
            add_figure(table, true, topdown.shares[fate]);
    struct label label = grouping_label(report->grouping, events->profile, row->key);
    if (report->grouping == &groupings[BY_LINE])
        table_cell(table, STYLE_PLAIN, "%s:%" PRIu64, label.name, label.line);
    else if (report->grouping->fields & (LABEL_TID | LABEL_PID))
        table_cell(table, STYLE_PLAIN, "%s (%" PRIu64 ")", label.name,
                   report->grouping->fields & LABEL_TID ? label.tid : label.pid);
    else
        table_cell(table, STYLE_PLAIN, "%s", label.name);
}

static void print_rows(const struct report *report, const struct terminal *terminal,
                       const struct counted_rows *counted) {
    const struct event_table *events = &counted->events;
    AUTO(table_free) struct table table = {.terminal = terminal};
    table_column(&table, report->by_total ? "Total" : "Self", COLUMN_NUMBER);
    vec_for_each (ratio, &events->ratios)
        table_column(&table, ratio->kind->heading, COLUMN_NUMBER);
    for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++)
        if (has_fate(events, fate))
            table_column(&table, fate_headings[fate], COLUMN_NUMBER);
    table_column(&table, report->grouping->title, COLUMN_NAME);
    size_t count = report_row_limit(report, USUAL_ROWS, counted->rows.len);
    for (size_t i = 0; i < count; i++)
        if (report->by_total || counted->rows.items[i].self.samples)
            add_row(&table, report, events, &counted->rows.items[i]);
    table_print(&table);
}

struct error *uarch_text(const struct report *report, const struct terminal *terminal) {
    AUTO(counted_rows_free) struct counted_rows counted = {0};
    struct error *err = find(report, &counted);
    if (err)
        return err;
    print_selection(terminal, report->selection);
    print_uarch_overall(terminal, &counted.events);
    if (!counted.events.model)
        print_fact(terminal, "Slots",
                   "not recorded; top-down analysis needs -A uarch on Intel from "
                   "Skylake, or on AMD Zen 4 or 5");
    terminal_newline(terminal);
    print_rows(report, terminal, &counted);
    terminal_newline(terminal);
    terminal_wrap(terminal, STYLE_DIM, 0,
                  "CPI is cycles per instruction: under 0.5 a core runs freely, and over 1 it "
                  "mostly waits. A dash is for too few samples; record for longer.");
    terminal_newline(terminal);
    return NULL;
}

static void json_overall(struct json *json, const struct event_table *events) {
    struct topdown topdown = trusted_topdown(events, &events->whole);
    json_string(json, "processor", events->model ? topdown_model_title(events->model) : NULL);
    json_bool(json, "performance_cores_only", is_hybrid(events));
    json_object(json, "overall");
    vec_for_each (ratio, &events->ratios)
        json_real(json, ratio->kind->key, trusted_ratio(ratio, &events->whole));
    for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++)
        json_real(json, slot_fates[fate].key, topdown.shares[fate]);
    json_bool(json, "scaled", event_table_is_scaled(events));
    json_end_object(json);
}

static void json_term(struct json *json, const char *key, const char *title, const char *meaning,
                      bool is_share) {
    json_object(json, NULL);
    json_string(json, "key", key);
    json_string(json, "title", title);
    json_string(json, "meaning", meaning);
    json_bool(json, "is_share", is_share);
    json_end_object(json);
}

/* The figures that the recording gives, with the words for them. */
static void json_terms(struct json *json, const struct event_table *events) {
    json_array(json, "ratios");
    vec_for_each (ratio, &events->ratios)
        json_term(json, ratio->kind->key, ratio->kind->heading, ratio->kind->phrase,
                  ratio->kind->is_share);
    json_end_array(json);
    json_array(json, "slots");
    for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++)
        if (has_fate(events, fate))
            json_term(json, slot_fates[fate].key, slot_fates[fate].title, slot_fates[fate].meaning,
                      true);
    json_end_array(json);
}

static void name_columns(unsigned fields, const struct event_table *events, string_vec *columns) {
    row_columns(fields, columns);
    columns->len--;
    vec_for_each (ratio, &events->ratios)
        vec_push(columns, ratio->kind->key);
    for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++)
        vec_push(columns, slot_fates[fate].key);
    vec_push(columns, "scaled");
    vec_push(columns, NULL);
}

struct error *uarch_rows(const struct report *report, FILE *stream, struct json *json) {
    AUTO(counted_rows_free) struct counted_rows counted = {0};
    struct error *err = find(report, &counted);
    if (err)
        return err;
    const struct event_table *events = &counted.events;
    if (json) {
        json_overall(json, events);
        json_terms(json, events);
    }
    AUTO_VEC string_vec columns = {0};
    name_columns(report->grouping->fields, events, &columns);
    struct sheet sheet = sheet_begin(stream, json, columns.items);
    for (size_t i = 0; i < report_row_limit(report, 0, counted.rows.len) && !ferror(stream); i++) {
        AUTO_VEC measure_vec measures = event_table_measures(events, counted.rows.items[i].key);
        struct topdown topdown = trusted_topdown(events, &measures);
        put_flat_row(&sheet, report, &counted.rows.items[i]);
        vec_for_each (ratio, &events->ratios)
            sheet_real(&sheet, trusted_ratio(ratio, &measures));
        for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++)
            sheet_real(&sheet, topdown.shares[fate]);
        sheet_bool(&sheet, event_table_is_scaled(events));
    }
    sheet_end(&sheet);
    return NULL;
}
