/* A comparison of two runs as text, JSON and CSV. `top` limits the rows. */
#pragma once

#include "analysis/diff/diff.h"
#include "output/data/json.h"
#include "output/table.h"

/* `gate` may be NULL. CSV has no place for the caveats. */
void diff_show(const struct output *out, const struct diff *diff, const struct diff_gate *gate,
               size_t top);

/* A change such as "+33%" or "-2.5%". */
struct short_text diff_change_text(double change);
/* One word, such as "slower", "gone" or "noise". */
const char *diff_verdict(const struct diff *diff, const struct diff_row *row);
/* The sentences above the table: what a run holds, how the total changed, and how many functions
 * did. The caller frees them. */
char *diff_run_text(const struct diff *diff, enum diff_side side);
char *diff_total_text(const struct diff *diff);
char *diff_functions_text(const struct diff *diff);
