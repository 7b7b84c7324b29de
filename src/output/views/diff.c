#include "output/views/diff.h"
#include "output/views/run_facts.h"

#include <math.h>

static enum style style_of_change(double change, bool significant) {
    return !significant ? STYLE_DIM : change > 0 ? STYLE_HOT : STYLE_GOOD;
}

static uint64_t mean_weight(const struct diff *diff, const struct amount amounts[2],
                            enum diff_side side) {
    uint64_t runs = diff->repeats.count[side];
    return amounts[side].weight / runs + (amounts[side].weight % runs * 2 >= runs && runs > 1);
}

static void put_mean(struct table *table, const struct diff *diff, enum whole_measure measure,
                     enum diff_side side) {
    table_printf(
        table, side == OLD ? "Old" : "New", COLUMN_NUMBER, "%s",
        diff_mean_text(diff, measure, side, table->out->terminal->unicode ? "±" : "+-").text);
}

static void print_wholes(const struct output *out, const struct diff *diff) {
    struct table table = {.out = out, .is_spaced = true};
    for (enum whole_measure measure = WHOLE_MEASURES; measure-- > 0;) {
        const struct compared *compared = &diff->wholes[measure].compared;
        if (!diff_whole_title(diff, measure) || !table_row(&table))
            continue;
        double change = diff_whole_change(diff, measure);
        table_text(&table, NULL, "", diff_whole_title(diff, measure))->style = STYLE_BOLD;
        put_mean(&table, diff, measure, OLD);
        put_mean(&table, diff, measure, NEW);
        table.style = style_of_change(change, compared->significant);
        table_printf(&table, "Change", COLUMN_NUMBER, "%s",
                     isinf(change) ? "" : diff_change_text(change).text);
        if (repeats_have_spread(&diff->repeats))
            table_printf(&table, "95% interval", COLUMN_NUMBER, "%s",
                         diff_interval_text(compared).text);
        table_printf(&table, "Verdict", COLUMN_TEXT, "%s", diff_whole_verdict(diff, measure));
    }
    table_end(&table);
}

static void print_head(const struct output *out, const struct diff *diff) {
    const struct terminal *terminal = out->terminal;
    AUTO_FREE char *total = diff_total_text(diff);
    AUTO_FREE char *functions = diff_functions_text(diff);
    AUTO_FREE char *answer = string_format("%s %s", total, functions);
    terminal_paragraph(terminal, STYLE_BOLD, answer);
    terminal_newline(terminal);
    for (enum diff_side side = OLD; side <= NEW; side++) {
        AUTO_FREE char *run = diff_run_text(diff, side);
        terminal_put(terminal, STYLE_BOLD, side == OLD ? "Old" : "New");
        terminal_line(terminal, STYLE_PLAIN, "  %s", run);
    }
    print_wholes(out, diff);
}

static void put_change(struct table *table, const char *field, const char *title,
                       const struct diff *diff, const struct compared *part) {
    double change = diff_change(diff, part->amounts);
    table_real(table, field, title, part->amounts[OLD].weight ? change : (double)NAN)->style =
        style_of_change(change, part->significant);
    table_respell(table, "%s", diff_part_text(diff, part).text);
}

static void put_row(struct table *table, const struct diff *diff, const struct diff_row *row) {
    const struct compared *self = &row->by[ROW_SELF], *total = &row->by[ROW_TOTAL];
    double old_share = amount_share(self->amounts[OLD], diff_all(diff)[OLD]);
    double new_share = amount_share(self->amounts[NEW], diff_all(diff)[NEW]);
    bool has_spread = repeats_have_spread(&diff->repeats);
    bool is_in_callees = diff_is_in_callees(row), stands_out = self->significant || is_in_callees;
    table->style =
        style_of_change(diff_rise(diff, (is_in_callees ? total : self)->amounts), stands_out);
    table_printf(table, "", COLUMN_NUMBER, "%s", diff_row_word(diff, row));
    put_change(table, "change", "Self", diff, self);
    table->style = stands_out ? STYLE_PLAIN : STYLE_DIM;
    table_real(table, "change_low", has_spread ? "95% interval" : NULL, self->low);
    table_respell(table, "%s", diff_interval_text(self).text);
    table_real(table, "change_high", NULL, self->high);
    table_bool(table, "significant", self->significant);
    table_bool(table, "total_significant", total->significant);
    table_bool(table, "own", row->is_own);
    table_bool(table, "moved", row->has_moved);
    table_text(table, "presence", NULL, !row->seen[OLD] ? "new" : !row->seen[NEW] ? "old" : "both");
    table_count(table, "old_total_samples", NULL, total->amounts[OLD].samples);
    table_count(table, "new_total_samples", NULL, total->amounts[NEW].samples);
    table_count(table, "old_total_weight", NULL, mean_weight(diff, total->amounts, OLD));
    table_count(table, "new_total_weight", NULL, mean_weight(diff, total->amounts, NEW));
    table_count(table, "old_samples", NULL, self->amounts[OLD].samples);
    table_count(table, "new_samples", NULL, self->amounts[NEW].samples);
    for (enum diff_side side = OLD; side <= NEW; side++) {
        table_count(table, side == OLD ? "old_weight" : "new_weight",
                    side == OLD ? "Old self" : "New self", mean_weight(diff, self->amounts, side));
        table_respell(table, "%s",
                      diff_amount_text(diff, diff->event->unit, self->amounts, side).text);
    }
    bool shows_shares = diff->options.by_share || !has_spread || output_is_wide(table->out);
    table_share(table, "old_share", NULL, old_share);
    table_share(table, "new_share", shows_shares ? "Share" : NULL, new_share);
    if (output_is_text(table->out))
        table_respell(table, "%s %s %5s", share_text(old_share).text,
                      table->out->terminal->unicode ? "→" : ">", share_text(new_share).text);
    put_change(table, "total_change", "Total", diff, total);
    table->style = stands_out ? STYLE_BOLD : STYLE_PLAIN;
    table_name(table, "name", "Function", row->name)->note = row->file;
    table_text(table, "module", output_is_wide(table->out) ? "Module" : NULL, row->module)->style =
        STYLE_DIM;
    table_text(table, "file", NULL, row->file);
}

static void json_verdict(struct json *json, double change, const struct compared *compared) {
    json_real(json, "change", change);
    json_real(json, "change_low", compared->low);
    json_real(json, "change_high", compared->high);
    json_bool(json, "significant", compared->significant);
}

static void json_time(struct json *json, const char *key, const struct diff *diff,
                      enum whole_measure measure) {
    const struct diff_whole *whole = &diff->wholes[measure];
    if (!whole->is_known) {
        json_string(json, key, NULL);
        return;
    }
    json_object(json, key);
    json_uint(json, "old_ns", mean_weight(diff, whole->compared.amounts, OLD));
    json_uint(json, "new_ns", mean_weight(diff, whole->compared.amounts, NEW));
    json_real(json, "old_deviation_ns", round(whole->deviations[OLD]));
    json_real(json, "new_deviation_ns", round(whole->deviations[NEW]));
    json_verdict(json, diff_whole_change(diff, measure), &whole->compared);
    json_bool(json, "judged", whole->is_judged);
    json_end_object(json);
}

static void json_cause(struct json *json, const struct diff *diff) {
    if (diff->cause == NO_ROW) {
        json_string(json, "cause", NULL);
        return;
    }
    const struct diff_row *row = &diff->rows.items[diff->cause];
    const struct compared *part = &row->by[diff->cause_measure];
    json_object(json, "cause");
    json_string(json, "name", row->name);
    json_string(json, "module", row->module);
    json_uint(json, "old_weight", mean_weight(diff, part->amounts, OLD));
    json_uint(json, "new_weight", mean_weight(diff, part->amounts, NEW));
    json_verdict(json, diff_change(diff, part->amounts), part);
    json_end_object(json);
}

static void json_gate(struct json *json, const struct diff *diff, const struct diff_gate *gate) {
    json_object(json, "gate");
    json_real(json, "limit", gate->limit);
    json_bool(json, "failed", diff_gate_fails(gate));
    json_bool(json, "decided", gate->is_decided);
    json_bool(json, "total", gate->failing_wholes[WHOLE_EVENT] || gate->failing_wholes[WHOLE_CPU]);
    json_bool(json, "elapsed", gate->failing_wholes[WHOLE_ELAPSED]);
    json_array(json, "functions");
    vec_for_each (row, &gate->failing_rows)
        json_string(json, NULL, diff->rows.items[*row].name);
    json_end_array(json);
    json_end_object(json);
}

static void json_head(struct json *json, const struct diff *diff, const struct diff_gate *gate) {
    const struct amount *all = diff_all(diff);
    json_string(json, "event", diff->event->name);
    json_string(json, "unit", unit_name(diff->event->unit));
    json_string(json, "compared", diff->options.by_share ? "shares" : "weights");
    json_real(json, "noise", diff->options.noise);
    json_uint(json, "old_runs", diff->repeats.count[OLD]);
    json_uint(json, "new_runs", diff->repeats.count[NEW]);
    json_bool(json, "paired", diff->repeats.is_paired);
    json_uint(json, "old_samples", all[OLD].samples);
    json_uint(json, "new_samples", all[NEW].samples);
    json_uint(json, "old_weight", mean_weight(diff, all, OLD));
    json_uint(json, "new_weight", mean_weight(diff, all, NEW));
    struct compared whole = diff->wholes[WHOLE_EVENT].compared;
    if (diff->options.by_share)
        whole.low = whole.high = NAN;
    json_verdict(json, diff_change(diff, all), &whole);
    json_time(json, "elapsed", diff, WHOLE_ELAPSED);
    json_time(json, "cpu_time", diff, WHOLE_CPU);
    json_bool(json, "waited", diff_shows_waiting(diff));
    json_cause(json, diff);
    if (gate)
        json_gate(json, diff, gate);
    json_caveats(json, &diff->caveats);
}

void diff_show(const struct output *out, const struct diff *diff, const struct diff_gate *gate,
               size_t top) {
    struct table table = {.out = out,
                          .fields =
                              "name,module,file,old_samples,new_samples,old_weight,new_weight,"
                              "old_share,new_share,change,significant,presence,old_total_samples,"
                              "new_total_samples,old_total_weight,new_total_weight,change_low,"
                              "change_high,total_change,total_significant,own,moved",
                          .is_spaced = true};
    if (!output_is_text(out)) {
        if (out->json)
            json_head(out->json, diff, gate);
        for (size_t i = 0; i < diff->rows.len && (!top || i < top) && table_row(&table); i++)
            put_row(&table, diff, &diff->rows.items[i]);
        table_end(&table);
        return;
    }
    print_head(out, diff);
    size_t left_out;
    AUTO_VEC u32_vec rows = diff_rows_for_reader(diff, top, &left_out);
    for (size_t i = 0; i < rows.len && table_row(&table); i++)
        put_row(&table, diff, &diff->rows.items[rows.items[i]]);
    table_end(&table);
    if (left_out)
        terminal_line(out->terminal, STYLE_DIM, "and %s more; --top N shows them",
                      text_count(left_out).text);
    print_caveats(out->terminal, &diff->caveats);
}
