/* One table for text, CSV and JSON. Each cell says which column it is in: `field` is its name in
 * CSV and JSON, `title` is its heading in text, and NULL leaves it out of that format.
 *
 *     struct table table = {.out = out, .fields = "name,bytes"};
 *     for (size_t i = 0; i < count && table_row(&table); i++) {
 *         table_weight(&table, "bytes", "Size", UNIT_BYTES, rows[i].bytes);
 *         table_name(&table, "name", "Function", rows[i].name);
 *     }
 *     table_end(&table);
 *
 * Text has its columns in the order of the cells, and every row must give the same titles. CSV and
 * JSON have the order of `fields`, where a field without a cell is null, and are written row by
 * row, so that they take no memory. */
#pragma once

#include "base/arena.h"
#include "base/json.h"
#include "base/vec.h"
#include "output/text/terminal.h"

/* Where a result goes. Exactly one is set. */
struct output {
    const struct terminal *terminal;
    struct json *json; /* within an open object */
    FILE *csv;
    /* Gives what is written for the name of a function, to be freed; NULL leaves names whole. */
    char *(*shorten)(const char *name);
};

/* The viewer's engine has no terminal, so there the compiler drops all code behind this test. */
static inline bool output_is_text(const struct output *out) {
#ifdef __wasm__
    return false;
#else
    return out->terminal;
#endif
}

/* Whether there is room for columns of lesser interest. */
static inline bool output_is_wide(const struct output *out) {
    return !output_is_text(out) || !out->terminal->width || out->terminal->width >= 100;
}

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
    bool is_hidden;
};

/* A cell as text shows it. */
struct table_cell {
    const char *text;
    const char *note; /* a few dim words after it, which are never cut; or NULL */
    double fraction;  /* of a bar */
    enum style style;
    uint32_t indent;
};

/* A last line in text, for the rows that were left out. */
struct table_rest {
    size_t count;
    double share;
    const char *hint; /* or NULL */
};

struct table {
    const struct output *out;
    const char *fields; /* with commas between them; NULL leaves the table out of CSV */
    const char *member; /* the array's name in JSON; "rows" if this is NULL */
    bool is_object;     /* in JSON: it has one row, which stands without an array */
    bool continues;     /* in CSV: an earlier table has written the header */

    /* These are for text alone. */
    bool is_spaced;   /* an empty line comes before it, if it has rows */
    bool is_ruled;    /* it starts at the margin, has dashes under its titles, and is never cut */
    enum style style; /* of the cells that follow in this row */
    struct table_rest rest;

    /* The table's own. */
    size_t rows;
    VEC(struct table_column) columns;
    VEC(struct table_cell) cells;
    struct table_cell unshown, *latest;
    VEC(struct table_field) values; /* of the present row */
    size_t next_value;
    bool has_begun, is_row_written;
    struct arena arena;
};

/* Appends to `fields`, before the first row. The name is the table's own copy of it. */
__attribute__((format(printf, 2, 3))) const char *table_field(struct table *table,
                                                              const char *format, ...);
/* Begins a row. Returns false once the output cannot be written. */
bool table_row(struct table *table);
/* Prints or finishes the table, and frees it. */
void table_end(struct table *table);
/* Frees a table of text without printing it. */
void table_free(struct table *table);

/* Each gives the cell, for a style or a note, which is valid until the next one. NULL and NAN are
 * null in JSON, and empty in CSV. */
#define TABLE_CELL(name, ...)                                                                      \
    struct table_cell *name(struct table *table, const char *field, const char *title, __VA_ARGS__)
TABLE_CELL(table_text, const char *text);
TABLE_CELL(table_name, const char *name); /* of a function */
TABLE_CELL(table_path, const char *path);
TABLE_CELL(table_count, uint64_t count);                  /* 1,234 */
TABLE_CELL(table_id, uint64_t id);                        /* 1234 */
TABLE_CELL(table_weight, uint64_t unit, uint64_t weight); /* 1.20 s, 3.5 MB or 1,234 */
TABLE_CELL(table_real, double number);                    /* 1.25, or - */
TABLE_CELL(table_share, double share);                    /* 12.3%, or - */
TABLE_CELL(table_heat, double share);                     /* a share, in the colour of its size */
void table_bool(struct table *table, const char *field, bool value);

/* Cells that only text has. */
__attribute__((format(printf, 4, 5))) struct table_cell *table_printf(struct table *table,
                                                                      const char *title,
                                                                      enum column_kind kind,
                                                                      const char *format, ...);
void table_bar(struct table *table, enum style style, double fraction);
/* Replaces the text of the latest cell. Its value in CSV and JSON stays. */
__attribute__((format(printf, 2, 3))) struct table_cell *table_respell(struct table *table,
                                                                       const char *format, ...);

/* For what is nested in a row, after its cells: the JSON writer within the row's object. NULL in
 * the other formats. */
struct json *table_nest(struct table *table);

/* "1.20 s", "3.5 MB" or "12,345". */
struct short_text weight_text(uint64_t unit, uint64_t weight);
/* "1.25", "3.1%", or "-" for NAN. */
struct short_text ratio_text(bool is_share, double value);
