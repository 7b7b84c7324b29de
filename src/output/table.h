/* Aligned text in columns, fitted to the terminal. Cells are given row by row, in the order of the
 * columns. Start with `struct table table = {.terminal = terminal};`. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "output/terminal.h"

enum column_kind {
    COLUMN_NUMBER, /* to the right, and never cut */
    COLUMN_TEXT,   /* these three give way, the widest first, where the terminal is narrow */
    COLUMN_NAME,
    COLUMN_PATH,
    COLUMN_BAR, /* left out unless there is a terminal with room for it */
};

struct table_column {
    const char *title;
    enum column_kind kind;
    size_t width;
};

struct table_cell {
    const char *text, *note;
    double fraction;
    enum style style;
};

struct table {
    const struct terminal *terminal;
    VEC(struct table_column) columns;
    VEC(struct table_cell) cells;
    struct arena arena;
};

void table_column(struct table *table, const char *title, enum column_kind kind);
__attribute__((format(printf, 3, 4))) void table_cell(struct table *table, enum style style,
                                                      const char *format, ...);
/* A few dim words after the last cell's text, which are never cut. They must outlive the table. */
void table_note(struct table *table, const char *note);
void table_bar(struct table *table, enum style style, double fraction);
void table_print(struct table *table);
void table_free(struct table *table);
