#include "output/text/aligned.h"

#include "output/text/shorten.h"

enum {
    GAP = 2,
    BAR_WIDTH = 10,
    WIDE_BAR_WIDTH = 20,
    NARROW_BAR_WIDTH = 5,
    LEAST_TEXT_WIDTH = 9,
    AMPLE_NAME_WIDTH = 40,
    LEAST_WIDTH_FOR_BARS = 72,
    /* Off a terminal nothing is cut, but one long name must not push every row apart. */
    GREATEST_PADDED_WIDTH = 72,
};

static size_t note_columns(const struct table_cell *cell) {
    return cell->note && *cell->note ? 1 + terminal_columns(cell->note) : 0;
}

static void measure(struct table *table) {
    size_t terminal_width = table->out->terminal->width;
    vec_for_each (column, &table->columns)
        column->width = terminal_columns(column->title);
    for (size_t i = 0; i < table->cells.len; i++) {
        struct table_column *column = &table->columns.items[i % table->columns.len];
        const struct table_cell *cell = &table->cells.items[i];
        size_t width = cell->indent + terminal_columns(cell->text) + note_columns(cell);
        if (width > column->width &&
            (terminal_width || table->is_ruled || width <= GREATEST_PADDED_WIDTH))
            column->width = width;
    }
    vec_for_each (column, &table->columns)
        if (column->kind == COLUMN_BAR)
            column->width = terminal_width < LEAST_WIDTH_FOR_BARS       ? 0
                            : terminal_width < 2 * LEAST_WIDTH_FOR_BARS ? BAR_WIDTH
                                                                        : WIDE_BAR_WIDTH;
}

/* A name is what a row is about, so it keeps more room than the text beside it. */
static size_t excess(const struct table_column *column) {
    if (column->kind == COLUMN_NUMBER || column->kind == COLUMN_BAR ||
        column->width <= LEAST_TEXT_WIDTH)
        return 0;
    return column->width * (column->kind == COLUMN_NAME ? 2 : column->kind == COLUMN_PATH ? 3 : 5);
}

/* Bars give way before names are cut to less than is legible. */
static void fit_bars(struct table *table) {
    size_t needed = 0;
    vec_for_each (column, &table->columns) {
        size_t ample = column->kind == COLUMN_TEXT ? LEAST_TEXT_WIDTH : AMPLE_NAME_WIDTH;
        if (column->kind != COLUMN_BAR)
            needed += GAP + (column->width < ample ? column->width : ample);
    }
    vec_for_each (column, &table->columns) {
        if (column->kind != COLUMN_BAR || !column->width)
            continue;
        if (needed + GAP + column->width > table->out->terminal->width)
            column->width = needed <= table->out->terminal->width ? NARROW_BAR_WIDTH : 0;
        needed += GAP + column->width;
    }
}

static void fit(struct table *table) {
    fit_bars(table);
    size_t total = 0;
    vec_for_each (column, &table->columns) {
        if (column->width > table->out->terminal->width)
            column->width = table->out->terminal->width;
        total += column->width ? GAP + column->width : 0;
    }
    for (; total > table->out->terminal->width; total--) {
        struct table_column *widest = NULL;
        vec_for_each (column, &table->columns)
            if (excess(column) > (widest ? excess(widest) : 0))
                widest = column;
        if (!widest)
            return;
        widest->width--;
    }
}

static void add_cell_text(const struct terminal *terminal, const struct table_column *column,
                          const struct table_cell *cell, struct buffer *out) {
    size_t taken = cell->indent + note_columns(cell);
    size_t room = column->width > taken ? column->width - taken : 1;
    if (column->kind == COLUMN_BAR)
        terminal_bar(terminal, cell->fraction, column->width, out);
    else if (!terminal->width || column->kind == COLUMN_NUMBER)
        buffer_add_text(out, cell->text);
    else if (column->kind == COLUMN_NAME)
        shorten_name(terminal, cell->text, room, out);
    else if (column->kind == COLUMN_PATH)
        shorten_path(terminal, cell->text, room, out);
    else
        terminal_fit(terminal, cell->text, room, out);
}

static void print_row(const struct table *table, const struct table_cell *cell, bool is_heading) {
    const struct terminal *terminal = table->out->terminal;
    AUTO(buffer_free) struct buffer text = {0};
    size_t owed =
        table->is_ruled ? 0 : GAP; /* spaces, which are printed only if something follows them */
    for (size_t i = 0; i < table->columns.len; i++, cell++) {
        const struct table_column *column = &table->columns.items[i];
        if (column->is_hidden || (!column->width && !*cell->text))
            continue;
        text.len = 0;
        add_cell_text(terminal, column, cell, &text);
        size_t width = cell->indent + terminal_columns(buffer_string(&text)) + note_columns(cell);
        size_t spare = width < column->width ? column->width - width : 0;
        bool to_right = column->kind == COLUMN_NUMBER && !(is_heading && table->is_ruled);
        owed += cell->indent + (to_right ? spare : 0);
        if (width) {
            terminal_pad(terminal, owed);
            terminal_put(terminal, cell->style, buffer_string(&text));
            if (note_columns(cell))
                terminal_printf(terminal, STYLE_DIM, " %s", cell->note);
            owed = 0;
        }
        owed += GAP + (to_right ? 0 : spare);
    }
    terminal_newline(terminal);
}

static void print_heading(struct table *table) {
    AUTO_VEC VEC(struct table_cell) cells = {0};
    vec_for_each (column, &table->columns)
        vec_push(&cells, (struct table_cell){.text = column->title, .style = STYLE_BOLD});
    print_row(table, cells.items, true);
    if (!table->is_ruled)
        return;
    for (size_t i = 0; i < cells.len; i++) {
        size_t width = table->columns.items[i].width;
        cells.items[i].text = memset(arena_new(&table->arena, width + 1), '-', width);
    }
    print_row(table, cells.items, true);
}

void print_aligned(struct table *table) {
    const struct terminal *terminal = table->out->terminal;
    if (!table->columns.len)
        return;
    measure(table);
    if (terminal->width)
        fit(table);
    if (table->is_spaced)
        terminal_newline(terminal);
    print_heading(table);
    for (size_t i = 0; i < table->cells.len && !ferror(terminal->stream); i += table->columns.len)
        print_row(table, &table->cells.items[i], false);
    if (table->rest.count)
        terminal_line(terminal, STYLE_DIM, "  %*s  in %s more%s%s",
                      (int)table->columns.items[0].width, share_text(table->rest.share).text,
                      text_count(table->rest.count).text, table->rest.hint ? "; " : "",
                      table->rest.hint ?: "");
}
