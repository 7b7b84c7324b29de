/* The uarch view: how well the processor ran the code, overall and row by row. */
#include "output/views/sections.h"

#include <inttypes.h>
#include <math.h>

enum {
    USUAL_ROWS = 20,
    MEANING_INDENT = 27,
};

static const char *const fate_headings[SLOT_FATE_COUNT] = {"Retire", "Bad spec", "Front", "Back",
                                                           "Other"};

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

static struct error *check(const struct selection *selection) {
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

static void put_figures(struct table *table, const struct event_table *events,
                        const measure_vec *measures) {
    struct topdown topdown = trusted_topdown(events, measures);
    vec_for_each (ratio, &events->ratios)
        (ratio->kind->is_share ? table_share : table_real)(
            table, ratio->kind->key, ratio->kind->heading, trusted_ratio(ratio, measures));
    for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++)
        table_share(table, slot_fates[fate].key,
                    has_fate(events, fate) ? fate_headings[fate] : NULL, topdown.shares[fate]);
    table_bool(table, "scaled", event_table_is_scaled(events));
}

static void put_row(struct table *table, const struct report *report,
                    const struct event_table *events, const struct flat_row *row) {
    const struct grouping *by = report->grouping;
    const struct flat_titles untitled = {0};
    struct label label = grouping_label(by, events->profile, row->key);
    AUTO_VEC measure_vec measures = event_table_measures(events, row->key);
    flat_put_label(table, &untitled, by->fields, &label, row->inlined);
    flat_put_amounts(table, report, &untitled, row->self, row->total);
    table_heat(table, NULL, report->by_total ? "Total" : "Self",
               amount_share(report->by_total ? row->total : row->self, report->selection->total));
    put_figures(table, events, &measures);
    table_name(table, NULL, by->title, label.name);
    if (by == &groupings[BY_LINE])
        table_respell(table, "%s:%" PRIu64, label.name, label.line);
    else if (by->fields & (LABEL_TID | LABEL_PID))
        table_respell(table, "%s (%" PRIu64 ")", label.name,
                      by->fields & LABEL_TID ? label.tid : label.pid);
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

/* The whole selection's figures, and the words for those that the recording gives. */
static void json_overall(const struct output *out, const struct event_table *events) {
    struct json *json = out->json;
    json_string(json, "processor", events->model ? topdown_model_title(events->model) : NULL);
    json_bool(json, "performance_cores_only", is_hybrid(events));
    struct table overall = {.out = out, .member = "overall", .is_object = true};
    table_row(&overall);
    put_figures(&overall, events, &events->whole);
    table_end(&overall);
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

static void show_rows(const struct report *report, const struct flat_profile *flat) {
    struct table table = {.out = &report->out, .fields = "name,module", .is_spaced = true};
    flat_add_fields(&table, report->grouping->fields);
    vec_for_each (ratio, &flat->events.ratios)
        table_field(&table, "%s", ratio->kind->key);
    for (unsigned fate = 0; fate < SLOT_FATE_COUNT; fate++)
        table_field(&table, "%s", slot_fates[fate].key);
    table_field(&table, "scaled");
    bool needs_self = output_is_text(&report->out) && !report->by_total;
    for (size_t i = 0; i < report_row_limit(report, USUAL_ROWS, flat->rows.len); i++)
        if ((!needs_self || flat->rows.items[i].self.samples) && table_row(&table))
            put_row(&table, report, &flat->events, &flat->rows.items[i]);
    table_end(&table);
}

static struct error *show(const struct report *report) {
    const struct output *out = &report->out;
    AUTO(flat_profile_free) struct flat_profile flat = {0};
    struct error *err = flat_profile_make(report, false, &flat);
    err = err
              ?: event_table_make(report->selection, report->grouping, report->by_total, &flat.rows,
                                  &flat.events);
    if (err)
        return err;
    const char *advice = "CPI is cycles per instruction: under 0.5 a core runs freely, and over 1 "
                         "it mostly waits. A dash is for too few samples; record for longer.";
    if (out->json) {
        json_overall(out, &flat.events);
        json_string(out->json, "advice", advice);
    }
    if (!output_is_text(out)) {
        show_rows(report, &flat);
        return NULL;
    }
    print_selection(out->terminal, report->selection);
    print_uarch_overall(out->terminal, &flat.events);
    if (!flat.events.model)
        print_fact(out->terminal, "Slots",
                   "not recorded; top-down analysis needs -A uarch on Intel from "
                   "Skylake, or on AMD Zen 4 or 5");
    show_rows(report, &flat);
    terminal_newline(out->terminal);
    terminal_paragraph(out->terminal, STYLE_DIM, advice);
    return NULL;
}

const struct view uarch_view = {.show = show, .check = check};
