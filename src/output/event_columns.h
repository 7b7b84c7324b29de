/* The columns that a flat table gains when a recording has several events. */
#pragma once

#include "analysis/event_table.h"
#include "output/report.h"
#include "output/table.h"

/* `{0}` adds no columns. */
struct event_columns {
    struct event_table events;
    bool by_total;
    u32_vec shown; /* in text: the other events, by their column in `events` */
    size_t shown_ratios;
    struct arena arena;
};

/* Unless the report is of one event, appends to `rows` those that only the others have. Free the
 * columns even if this fails. */
ERROR_RESULT struct error *event_columns_make(const struct report *report, flat_vec *rows,
                                              struct event_columns *columns);
void event_columns_free(struct event_columns *columns);

/* Takes as many as the terminal has room for. */
void event_columns_begin(struct event_columns *columns, struct table *table);
void event_columns_add_cells(const struct event_columns *columns, struct table *table,
                             uint32_t key);
/* A line that says what they hold. */
void event_columns_explain(const struct event_columns *columns, const struct terminal *terminal);

/* Puts their names before the NULL that ends `names`. */
void event_columns_name(struct event_columns *columns, string_vec *names);
void event_columns_put(const struct event_columns *columns, struct sheet *sheet, uint32_t key);

/* "1.25", "3.1%", or "-" for NAN. */
struct short_text ratio_text(bool is_share, double value);
