/* The flat view: a row for each function, line, module, thread and so on. */
#pragma once

#include "output/event_columns.h"

ERROR_RESULT struct error *flat_text(const struct report *report, const struct terminal *terminal);
ERROR_RESULT struct error *flat_rows(const struct report *report, FILE *stream, struct json *json);

/* The report's rows in the report's order. The caller frees them. */
ERROR_RESULT struct error *flat_of_report(const struct report *report, flat_vec *rows);
/* The first `count` rows, and a line for what the rest add up to. */
void print_flat_table(const struct report *report, const struct terminal *terminal,
                      const flat_vec *rows, struct event_columns *others, size_t count,
                      bool detailed);
/* The cells that row_columns names. */
void put_flat_row(struct sheet *sheet, const struct report *report, const struct flat_row *row);
