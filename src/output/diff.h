/* A comparison of two runs as text, JSON and CSV. `top` limits the rows. */
#pragma once

#include "analysis/diff.h"
#include "output/json.h"
#include "output/terminal.h"

void diff_print(const struct terminal *terminal, const struct diff *diff, size_t top);
/* Writes members into an open object. `gate` may be NULL. */
void diff_json(struct json *json, const struct diff *diff, const struct diff_gate *gate,
               size_t top);
void diff_csv(FILE *stream, const struct diff *diff, size_t top);

/* A change such as "+33%" or "-2.5%". */
struct short_text diff_change_text(double change);
/* One word, such as "slower", "gone" or "noise". */
const char *diff_verdict(const struct diff *diff, const struct diff_row *row);
/* The sentences above the table: what a run holds, how the total changed, and how many functions
 * did. The caller frees them. */
char *diff_run_text(const struct diff *diff, enum diff_side side);
char *diff_total_text(const struct diff *diff);
char *diff_functions_text(const struct diff *diff);
