#include "compat/vtune/grid.h"

#include "output/data/csv.h"

struct grid grid_new(const struct grid_style *style) {
    return (struct grid){style, {.out = &style->out, .is_ruled = true}};
}

struct short_text figure_text(const struct grid_style *style, enum figure_kind kind, double value) {
    struct short_text out = {"0s"};
    bool is_whole = kind == FIGURE_BYTES || kind == FIGURE_COUNT;
    if (style->delimiter)
        snprintf(out.text, sizeof out.text, "%.*f", is_whole ? 0 : 6, value);
    else if (is_whole)
        out = (kind == FIGURE_BYTES ? text_byte_size : text_count)((uint64_t)value);
    else if (kind == FIGURE_PERCENT)
        snprintf(out.text, sizeof out.text, "%.1f%%", value);
    else if (kind == FIGURE_RATIO || value > 0)
        snprintf(out.text, sizeof out.text, "%.3f%s", value, kind == FIGURE_RATIO ? "" : "s");
    return out;
}

void grid_figure(struct grid *grid, const char *title, enum figure_kind kind, double value) {
    table_printf(&grid->table, title, COLUMN_NUMBER, "%s",
                 figure_text(grid->style, kind, value).text);
}

void grid_put_csv(const struct grid_style *style, const char *text, uint32_t indent) {
    csv_put(style->out.terminal->stream, text,
            (struct csv_style){.delimiter = style->delimiter, .indent = indent});
}

/* Without cells, the line of titles. */
static void print_csv_line(const struct grid *grid, const char *lead,
                           const struct table_cell *cells) {
    FILE *stream = grid->style->out.terminal->stream;
    const char *before = lead ? grid->style->delimiter : "";
    fputs_unlocked(lead ?: "", stream);
    for (size_t i = 0; i < grid->table.columns.len; i++) {
        const struct table_column *column = &grid->table.columns.items[i];
        if (column->is_hidden)
            continue;
        fputs_unlocked(before, stream);
        grid_put_csv(grid->style, cells ? cells[i].text : column->title,
                     cells ? cells[i].indent : 0);
        before = grid->style->delimiter;
    }
    fputc_unlocked('\n', stream);
}

void grid_print(struct grid *grid, const char *lead) {
    struct table *table = &grid->table;
    if (!grid->style->delimiter) {
        table_end(table);
        return;
    }
    print_csv_line(grid, lead, NULL);
    for (size_t i = 0; i < table->cells.len; i += table->columns.len)
        print_csv_line(grid, lead, &table->cells.items[i]);
    table_free(table);
}
