#include "compat/vtune/grid.h"

#include "base/text.h"
#include "output/data/csv.h"
#include "output/text/terminal.h"

void grid_key_column(struct grid *grid, const char *title) {
    vec_push(&grid->columns, (struct grid_column){title, .is_key = true});
}

void grid_column(struct grid *grid, enum figure_kind kind, const char *format, ...) {
    AUTO(buffer_free) struct buffer title = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&title, format, arguments);
    va_end(arguments);
    vec_push(&grid->columns,
             (struct grid_column){arena_string(&grid->arena, buffer_string(&title)), kind});
}

void grid_indented(struct grid *grid, uint32_t indent, const char *text) {
    vec_push(&grid->cells, (struct grid_cell){arena_string(&grid->arena, text), indent});
}

void grid_text(struct grid *grid, const char *text) {
    grid_indented(grid, 0, text);
}

char *figure_text(const struct grid_style *style, enum figure_kind kind, double value) {
    if (style->delimiter)
        return string_format(kind == FIGURE_BYTES || kind == FIGURE_COUNT ? "%.0f" : "%.6f", value);
    switch (kind) {
    case FIGURE_SECONDS:
        return value > 0 ? string_format("%.3fs", value) : string_copy("0s");
    case FIGURE_PERCENT:
        return string_format("%.1f%%", value);
    case FIGURE_BYTES:
        return string_copy(text_byte_size((uint64_t)value).text);
    case FIGURE_COUNT:
        return string_copy(text_count((uint64_t)value).text);
    default:
        return string_format("%.3f", value);
    }
}

void grid_figure(struct grid *grid, double value) {
    enum figure_kind kind = grid->columns.items[grid->cells.len % grid->columns.len].kind;
    AUTO_FREE char *text = figure_text(&grid->style, kind, value);
    grid_text(grid, text);
}

size_t grid_rows(const struct grid *grid) {
    return grid->columns.len ? grid->cells.len / grid->columns.len : 0;
}

const char *grid_choose_columns(struct grid *grid, const string_vec *texts) {
    vec_for_each (column, &grid->columns)
        column->is_hidden = texts->len && !column->is_key;
    vec_for_each (text, texts) {
        bool is_found = false;
        vec_for_each (column, &grid->columns) {
            if (strcasestr(column->title, *text)) {
                column->is_hidden = false;
                is_found = true;
            }
        }
        if (!is_found)
            return *text;
    }
    return NULL;
}

void grid_put_csv(const struct grid_style *style, struct grid_cell cell) {
    csv_put(style->stream, cell.text,
            (struct csv_style){.delimiter = style->delimiter, .indent = cell.indent});
}

/* Row 0 is the titles. */
static struct grid_cell cell_at(const struct grid *grid, size_t row, size_t column) {
    return row ? grid->cells.items[(row - 1) * grid->columns.len + column]
               : (struct grid_cell){grid->columns.items[column].title};
}

static void print_csv(const struct grid *grid, const char *lead) {
    FILE *stream = grid->style.stream;
    for (size_t row = 0; row <= grid_rows(grid); row++) {
        const char *before = lead ? grid->style.delimiter : "";
        fputs_unlocked(lead ?: "", stream);
        for (size_t column = 0; column < grid->columns.len; column++) {
            if (grid->columns.items[column].is_hidden)
                continue;
            fputs_unlocked(before, stream);
            grid_put_csv(&grid->style, cell_at(grid, row, column));
            before = grid->style.delimiter;
        }
        fputc_unlocked('\n', stream);
    }
}

static void add_repeated(struct buffer *line, char character, size_t count) {
    while (count--)
        buffer_add_byte(line, (uint8_t)character);
}

static void print_line(const struct grid *grid, const size_t *widths, size_t row, bool is_rule) {
    AUTO(buffer_free) struct buffer line = {0};
    size_t owed = 0; /* spaces that only a later cell makes worth printing */
    for (size_t column = 0; column < grid->columns.len; column++) {
        if (grid->columns.items[column].is_hidden)
            continue;
        struct grid_cell cell = cell_at(grid, row, column);
        size_t spare = is_rule ? 0 : widths[column] - cell.indent - terminal_columns(cell.text);
        bool is_right = row && grid->columns.items[column].kind != FIGURE_NONE;
        add_repeated(&line, ' ', owed + cell.indent + (is_right ? spare : 0));
        if (is_rule)
            add_repeated(&line, '-', widths[column]);
        else
            text_add_printable(&line, cell.text);
        owed = 2 + (is_right ? 0 : spare);
    }
    fprintf(grid->style.stream, "%s\n", buffer_string(&line));
}

void grid_print(const struct grid *grid, const char *lead) {
    if (grid->style.delimiter) {
        print_csv(grid, lead);
        return;
    }
    AUTO_FREE size_t *widths = memory_new(grid->columns.len, sizeof *widths);
    for (size_t row = 0; row <= grid_rows(grid); row++) {
        for (size_t column = 0; column < grid->columns.len; column++) {
            struct grid_cell cell = cell_at(grid, row, column);
            size_t width = cell.indent + terminal_columns(cell.text);
            widths[column] = width > widths[column] ? width : widths[column];
        }
    }
    print_line(grid, widths, 0, false);
    print_line(grid, widths, 0, true);
    for (size_t row = 1; row <= grid_rows(grid); row++)
        print_line(grid, widths, row, false);
}

void grid_free(struct grid *grid) {
    vec_free(&grid->columns);
    vec_free(&grid->cells);
    arena_free(&grid->arena);
}
