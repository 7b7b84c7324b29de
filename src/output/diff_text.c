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

static void print_totals(const struct terminal *terminal, const struct diff *diff) {
    for (enum diff_side side = OLD; side <= NEW; side++) {
        terminal_put(terminal, STYLE_BOLD, side == OLD ? "Old" : "New");
        terminal_printf(terminal, STYLE_PLAIN, "  %s: %s of %s in %s samples",
                        diff->selections[side]->profile->inputs.items[0].path,
                        amount_text(diff, diff->all[side].weight).text,
                        diff->event->unit == UNIT_NANOSECONDS && diff->event->flags & EVENT_CPU_TIME
                            ? "CPU time"
                            : diff->event->name,
                        text_count(diff->all[side].samples).text);
        terminal_newline(terminal);
    }
    double change = diff_change(diff, diff->all);
    if (diff->options.by_share)
        terminal_put(terminal, STYLE_PLAIN, "Shares are compared, not amounts.");
    else
        terminal_printf(terminal, diff->significant ? style_of_change(change, true) : STYLE_PLAIN,
                        "In all %s: %s.", diff_change_text(change).text,
                        diff->significant ? direction_word(diff, change) : "within the noise");
    size_t changed = 0;
    vec_for_each (row, &diff->rows)
        changed += row->significant;
    if (changed)
        terminal_printf(terminal, STYLE_BOLD, " %zu function%s changed by more than noise.",
                        changed, changed == 1 ? "" : "s");
    else
        terminal_put(terminal, STYLE_PLAIN, " No function changed by more than noise.");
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
    const char *verdict = !row->significant ? "noise"
                          : !row->seen[OLD] ? "new"
                          : !row->seen[NEW] ? "gone"
                                            : direction_word(diff, change);
    table_cell(table, style, "%s", verdict);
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
