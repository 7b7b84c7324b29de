#include "output/views/diff.h"
#include "output/views/run_facts.h"

#include <math.h>

struct short_text diff_change_text(double change) {
    struct short_text text;
    if (change >= 9)
        snprintf(text.text, sizeof text.text, "x%.0f", fmin(change + 1, 1e9));
    else
        snprintf(text.text, sizeof text.text, "%+.*f%%", fabs(change) < 0.1, 100 * change);
    return text;
}

/* Nothing at all is written without a unit. */
static uint64_t unit_of(const struct diff *diff, struct amount amount) {
    return amount.weight ? diff->event->unit : UNIT_EVENTS;
}

static const char *direction_word(const struct diff *diff, double change) {
    if (diff->event->unit == UNIT_NANOSECONDS && !diff->options.by_share)
        return change > 0 ? "slower" : "faster";
    return change > 0 ? "more" : "less";
}

static enum style style_of_change(double change, bool significant) {
    return !significant ? STYLE_DIM : change > 0 ? STYLE_HOT : STYLE_GOOD;
}

const char *diff_verdict(const struct diff *diff, const struct diff_row *row) {
    return !row->significant ? "noise"
           : !row->seen[OLD] ? "new"
           : !row->seen[NEW] ? "gone"
                             : direction_word(diff, diff_change(diff, row->self));
}

char *diff_run_text(const struct diff *diff, enum diff_side side) {
    const struct event_info *event = diff->event;
    const struct selection *selection = diff->selections[side];
    const struct profile_event *own = &selection->profile->events.items[selection->event];
    bool is_cpu_time = event->unit == UNIT_NANOSECONDS && event->flags & EVENT_CPU_TIME;
    return string_format("%s: %s%s of %s in %s samples", selection->profile->inputs.items[0].path,
                         own->scaled || own->info.flags & EVENT_ESTIMATED ? "about " : "",
                         weight_text(unit_of(diff, diff->all[side]), diff->all[side].weight).text,
                         is_cpu_time ? "CPU time" : event->name,
                         text_count(diff->all[side].samples).text);
}

char *diff_total_text(const struct diff *diff) {
    double change = diff_change(diff, diff->all);
    if (diff->options.by_share)
        return string_copy("Shares are compared, not amounts.");
    return string_format("In all %s: %s.", diff_change_text(change).text,
                         diff->significant ? direction_word(diff, change) : "within the noise");
}

/* Those that changed by more than noise come first. */
static size_t count_changed(const struct diff *diff) {
    size_t count = 0;
    while (count < diff->rows.len && diff->rows.items[count].significant)
        count++;
    return count;
}

char *diff_functions_text(const struct diff *diff) {
    size_t count = count_changed(diff);
    return count ? string_format("%zu function%s changed by more than noise.", count,
                                 count == 1 ? "" : "s")
                 : string_copy("No function changed by more than noise.");
}

static void print_totals(const struct terminal *terminal, const struct diff *diff) {
    for (enum diff_side side = OLD; side <= NEW; side++) {
        AUTO_FREE char *run = diff_run_text(diff, side);
        terminal_put(terminal, STYLE_BOLD, side == OLD ? "Old" : "New");
        terminal_line(terminal, STYLE_PLAIN, "  %s", run);
    }
    AUTO_FREE char *total = diff_total_text(diff);
    AUTO_FREE char *functions = diff_functions_text(diff);
    bool has_changed = diff->significant && !diff->options.by_share;
    terminal_put(terminal,
                 has_changed ? style_of_change(diff_change(diff, diff->all), true) : STYLE_PLAIN,
                 total);
    terminal_line(terminal, count_changed(diff) ? STYLE_BOLD : STYLE_PLAIN, " %s", functions);
}

static void put_row(struct table *table, const struct diff *diff, const struct diff_row *row) {
    const struct amount *self = row->self, *total = row->total;
    double change = diff_change(diff, self);
    double old_share = amount_share(self[OLD], diff->all[OLD]);
    double new_share = amount_share(self[NEW], diff->all[NEW]);
    table->style = style_of_change(change, row->significant);
    table_printf(table, "", COLUMN_NUMBER, "%s", diff_verdict(diff, row));
    table_real(table, "change", "Change", self[OLD].weight ? change : (double)NAN)->style =
        table->style;
    table_respell(table, "%s", self[OLD].weight ? diff_change_text(change).text : "");
    table_bool(table, "significant", row->significant);
    table_text(table, "presence", NULL, !row->seen[OLD] ? "new" : !row->seen[NEW] ? "old" : "both");
    table_count(table, "old_total_samples", NULL, total[OLD].samples);
    table_count(table, "new_total_samples", NULL, total[NEW].samples);
    table_count(table, "old_total_weight", NULL, total[OLD].weight);
    table_count(table, "new_total_weight", NULL, total[NEW].weight);
    table_count(table, "old_samples", NULL, self[OLD].samples);
    table_count(table, "new_samples", NULL, self[NEW].samples);
    table->style = row->significant ? STYLE_PLAIN : STYLE_DIM;
    table_weight(table, "old_weight", "Old self", unit_of(diff, self[OLD]), self[OLD].weight);
    table_weight(table, "new_weight", "New self", unit_of(diff, self[NEW]), self[NEW].weight);
    table_share(table, "old_share", NULL, old_share);
    table_share(table, "new_share", "Share", new_share);
    if (output_is_text(table->out))
        table_respell(table, "%s %s %5s", share_text(old_share).text,
                      table->out->terminal->unicode ? "→" : ">", share_text(new_share).text);
    table->style = row->significant ? STYLE_BOLD : STYLE_PLAIN;
    table_name(table, "name", "Function", row->name)->note = row->file;
    table_text(table, "module", output_is_wide(table->out) ? "Module" : NULL, row->module)->style =
        STYLE_DIM;
    table_text(table, "file", NULL, row->file);
}

static void json_totals(struct json *json, const struct diff *diff, const struct diff_gate *gate) {
    json_string(json, "event", diff->event->name);
    json_string(json, "unit", unit_name(diff->event->unit));
    json_string(json, "compared", diff->options.by_share ? "shares" : "weights");
    json_real(json, "noise", diff->options.noise);
    json_uint(json, "old_samples", diff->all[OLD].samples);
    json_uint(json, "new_samples", diff->all[NEW].samples);
    json_uint(json, "old_weight", diff->all[OLD].weight);
    json_uint(json, "new_weight", diff->all[NEW].weight);
    json_real(json, "change", diff_change(diff, diff->all));
    json_bool(json, "significant", diff->significant);
    if (gate) {
        json_object(json, "gate");
        json_real(json, "limit", gate->limit);
        json_bool(json, "failed", diff_gate_fails(gate));
        json_bool(json, "total", gate->total_fails);
        json_array(json, "functions");
        vec_for_each (row, &gate->failing_rows)
            json_string(json, NULL, diff->rows.items[*row].name);
        json_end_array(json);
        json_end_object(json);
    }
    json_caveats(json, &diff->caveats);
}

void diff_show(const struct output *out, const struct diff *diff, const struct diff_gate *gate,
               size_t top) {
    bool is_text = output_is_text(out);
    if (is_text)
        print_totals(out->terminal, diff);
    else if (out->json)
        json_totals(out->json, diff, gate);
    struct table table = {.out = out,
                          .fields =
                              "name,module,file,old_samples,new_samples,old_weight,new_weight,"
                              "old_share,new_share,change,significant,presence,old_total_samples,"
                              "new_total_samples,old_total_weight,new_total_weight",
                          .is_spaced = true};
    size_t count = 0;
    vec_for_each (row, &diff->rows)
        if ((!is_text || row->self[OLD].samples || row->self[NEW].samples) && count++ < top &&
            table_row(&table))
            put_row(&table, diff, row);
    table_end(&table);
    if (is_text && count > top)
        terminal_line(out->terminal, STYLE_DIM, "and %s more; --top N shows them",
                      text_count(count - top).text);
    if (is_text)
        print_caveats(out->terminal, &diff->caveats);
}
