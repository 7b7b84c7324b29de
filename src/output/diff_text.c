#include "output/diff.h"
#include "output/run_facts.h"
#include "output/table.h"

#include <math.h>

struct short_text diff_change_text(double change) {
    struct short_text text;
    if (change >= 9)
        snprintf(text.text, sizeof text.text, "x%.0f", fmin(change + 1, 1e9));
    else
        snprintf(text.text, sizeof text.text, "%+.*f%%", fabs(change) < 0.1, 100 * change);
    return text;
}

static struct short_text amount_text(const struct diff *diff, uint64_t weight) {
    return weight ? weight_text(diff->event->unit, weight) : text_count(0);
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
                         amount_text(diff, diff->all[side].weight).text,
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
        terminal_printf(terminal, STYLE_PLAIN, "  %s", run);
        terminal_newline(terminal);
    }
    AUTO_FREE char *total = diff_total_text(diff);
    AUTO_FREE char *functions = diff_functions_text(diff);
    bool has_changed = diff->significant && !diff->options.by_share;
    terminal_put(terminal,
                 has_changed ? style_of_change(diff_change(diff, diff->all), true) : STYLE_PLAIN,
                 total);
    terminal_printf(terminal, count_changed(diff) ? STYLE_BOLD : STYLE_PLAIN, " %s", functions);
    terminal_newline(terminal);
}

static bool has_room_for_module(const struct terminal *terminal) {
    return !terminal->width || terminal->width >= 100;
}

static void add_row(struct table *table, const struct diff *diff, const struct diff_row *row) {
    uint64_t old = row->self[OLD].weight, new = row->self[NEW].weight;
    double change = diff_change(diff, row->self);
    double old_share = amount_share(row->self[OLD], diff->all[OLD]);
    double new_share = amount_share(row->self[NEW], diff->all[NEW]);
    enum style style = style_of_change(change, row->significant);
    enum style plain = row->significant ? STYLE_PLAIN : STYLE_DIM;
    table_cell(table, style, "%s", diff_verdict(diff, row));
    table_cell(table, style, "%s", old ? diff_change_text(change).text : "");
    table_cell(table, plain, "%s", amount_text(diff, old).text);
    table_cell(table, plain, "%s", amount_text(diff, new).text);
    table_cell(table, plain, "%s %s %5s", share_text(old_share).text,
               table->terminal->unicode ? "→" : ">", share_text(new_share).text);
    table_cell(table, row->significant ? STYLE_BOLD : STYLE_PLAIN, "%s", row->name);
    if (*row->file)
        table_note(table, row->file);
    if (has_room_for_module(table->terminal))
        table_cell(table, STYLE_DIM, "%s", row->module);
}

void diff_print(const struct terminal *terminal, const struct diff *diff, size_t top) {
    print_totals(terminal, diff);
    terminal_newline(terminal);
    AUTO(table_free) struct table table = {.terminal = terminal};
    table_column(&table, "", COLUMN_NUMBER);
    table_column(&table, "Change", COLUMN_NUMBER);
    table_column(&table, "Old self", COLUMN_NUMBER);
    table_column(&table, "New self", COLUMN_NUMBER);
    table_column(&table, "Share", COLUMN_NUMBER);
    table_column(&table, "Function", COLUMN_NAME);
    if (has_room_for_module(terminal))
        table_column(&table, "Module", COLUMN_TEXT);
    size_t count = 0;
    vec_for_each (row, &diff->rows)
        if ((row->self[OLD].samples || row->self[NEW].samples) && count++ < top)
            add_row(&table, diff, row);
    table_print(&table);
    if (count > top) {
        terminal_printf(terminal, STYLE_DIM, "and %s more; --top N shows them",
                        text_count(count - top).text);
        terminal_newline(terminal);
    }
    print_caveats(terminal, &diff->caveats);
}
