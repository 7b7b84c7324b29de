/* The cells that the rows of all views have in JSON and CSV: a label, then self and total. */
#pragma once

#include "output/sheet.h"
#include "profile/grouping.h"

/* Appends the names of those columns, and NULL. `fields` are of enum label_field. */
void row_columns(unsigned fields, string_vec *columns);
/* `filled` are those of `fields` that this label has; the others are null. */
void row_label(struct sheet *sheet, unsigned fields, unsigned filled, const struct label *label,
               bool inlined);
void row_amount(struct sheet *sheet, struct amount amount, struct amount whole);
