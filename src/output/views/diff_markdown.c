#include "output/views/diff.h"
#include "symbols/names/bare_name.h"

#include <math.h>

enum {
    USUAL_ROWS = 5
};

/* Text that holds names from the program, which must not become markup, links or mentions. Within
 * backticks nothing does, but a bar still ends a table's cell. */
static void put_code(FILE *stream, const char *text) {
    AUTO(buffer_free) struct buffer printable = {0};
    text_add_printable(&printable, text);
    fputc('`', stream);
    for (const char *at = buffer_string(&printable); *at; at++)
        fputs(*at == '`' ? "'" : *at == '|' ? "\\|" : (char[]){*at, 0}, stream);
    fputc('`', stream);
}

static void put_figures(FILE *stream, const struct diff *diff, uint64_t unit, double change,
                        const struct compared *compared, const char *verdict) {
    const char *bold = compared->significant && !isinf(change) ? "**" : "";
    fprintf(stream, " | %s | %s | %s%s%s | %s | %s |\n",
            diff_amount_text(diff, unit, compared->amounts, OLD).text,
            diff_amount_text(diff, unit, compared->amounts, NEW).text, bold,
            isinf(change) ? "" : diff_change_text(change).text, bold,
            diff_interval_text(compared).text, verdict);
}

static void put_function(FILE *stream, const struct diff *diff, uint32_t number) {
    const struct diff_row *row = &diff->rows.items[number];
    enum row_measure measure = number == diff->cause           ? diff->cause_measure
                               : row->by[ROW_SELF].significant ? ROW_SELF
                                                               : ROW_CHARGED;
    const struct compared *part = &row->by[measure];
    bool has_callees = part->amounts[NEW].weight != row->by[ROW_SELF].amounts[NEW].weight;
    AUTO_FREE char *name = bare_name(row->name);
    fputs("| ", stream);
    put_code(stream, name);
    if (has_callees)
        fprintf(stream, " and %s", diff_callees_text(measure));
    struct diff_row as_measured = *row;
    as_measured.by[ROW_SELF] = *part;
    put_figures(stream, diff, diff->event->unit, diff_change(diff, part->amounts), part,
                diff_verdict(diff, &as_measured));
}

static void put_headline(FILE *stream, const struct diff *diff, const struct diff_gate *gate) {
    AUTO_FREE char *total = diff_total_text(diff);
    fprintf(stream, "**%s**", total);
    if (diff->cause != NO_ROW) {
        AUTO_FREE char *name = bare_name(diff->rows.items[diff->cause].name);
        fputc(' ', stream);
        put_code(stream, name);
        fputs(" changed most.", stream);
    }
    if (gate)
        fprintf(stream, " The gate of %g%% %s.", 100 * gate->limit,
                diff_gate_fails(gate) ? "**fails**"
                : gate->is_decided    ? "passes"
                                      : "is **undecided**");
    fputs("\n\n", stream);
}

void diff_write_markdown(FILE *stream, const struct diff *diff, const struct diff_gate *gate,
                         size_t top) {
    put_headline(stream, diff, gate);
    fputs("| | Old | New | Change | 95% interval | |\n|:--|--:|--:|--:|--:|:--|\n", stream);
    for (enum whole_measure measure = WHOLE_MEASURES; measure-- > 0;) {
        const char *title = diff_whole_title(diff, measure);
        if (!title)
            continue;
        fputs("| ", stream);
        if (title == diff->event->name)
            put_code(stream, title);
        else
            fputs(title, stream);
        put_figures(stream, diff, diff_whole_unit(diff, measure), diff_whole_change(diff, measure),
                    &diff->wholes[measure].compared, diff_whole_verdict(diff, measure));
    }
    size_t left_out, shown = 0;
    AUTO_VEC u32_vec rows = diff_rows_for_reader(diff, top, &left_out);
    vec_for_each (number, &rows) {
        const struct diff_row *row = &diff->rows.items[*number];
        if ((*number == diff->cause || row->by[ROW_SELF].significant ||
             (row->is_own && row->by[ROW_CHARGED].significant)) &&
            shown++ < (top ?: USUAL_ROWS))
            put_function(stream, diff, *number);
    }
    const size_t *runs = diff->repeats.count;
    fprintf(stream, "\nFrom %zu old and %zu new run%s%s.\n", runs[OLD], runs[NEW],
            runs[NEW] == 1 ? "" : "s", diff->repeats.is_paired ? ", by turns" : "");
    if (!diff->caveats.len)
        return;
    fprintf(stream, "\n<details><summary>%zu warning%s</summary>\n\n", diff->caveats.len,
            diff->caveats.len == 1 ? "" : "s");
    vec_for_each (caveat, &diff->caveats) {
        fputs("- ", stream);
        put_code(stream, caveat->text);
        fputc('\n', stream);
    }
    fputs("\n</details>\n", stream);
}
