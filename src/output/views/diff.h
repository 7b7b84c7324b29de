/* A comparison as text, JSON, CSV and Markdown. `top` limits the rows; 0 is as many as suit the
 * format. */
#pragma once

#include "analysis/diff/gate.h"
#include "output/data/json.h"
#include "output/table.h"

/* `gate` may be NULL. CSV has no place for the caveats. */
void diff_show(const struct output *out, const struct diff *diff, const struct diff_gate *gate,
               size_t top);
/* A short comment for a pull request. */
void diff_write_markdown(FILE *stream, const struct diff *diff, const struct diff_gate *gate,
                         size_t top);

/* The rows that are worth a reader's time, in their order: the cause first, and of the libraries
 * that changed under it only the first few. The caller frees them. */
u32_vec diff_rows_for_reader(const struct diff *diff, size_t top, size_t *left_out);

/* A change such as "+33%" or "-2.5%". */
struct short_text diff_change_text(double change);
/* "+30% to +36%", or "" without an interval. */
struct short_text diff_interval_text(const struct compared *compared);
/* One run's amount, on average. */
struct short_text diff_amount_text(const struct diff *diff, uint64_t unit,
                                   const struct amount amounts[2], enum diff_side side);
/* Likewise of a whole, with the spread of the runs after `sign`: "543 ms ± 12%". */
struct short_text diff_mean_text(const struct diff *diff, enum whole_measure measure,
                                 enum diff_side side, const char *sign);
/* The change of a part, or "" if the old side has none of it. */
struct short_text diff_part_text(const struct diff *diff, const struct compared *part);
/* One word, such as "slower", "gone" or "noise". */
const char *diff_verdict(const struct diff *diff, const struct diff_row *row);
/* What a measure other than self adds to it. */
const char *diff_callees_text(enum row_measure measure);
/* Whether it is an own function that changed only in what it calls. */
bool diff_is_in_callees(const struct diff_row *row);
/* The verdict, or "callees" for such a row. */
const char *diff_row_word(const struct diff *diff, const struct diff_row *row);
const char *diff_whole_verdict(const struct diff *diff, enum whole_measure measure);
/* Its heading, or NULL where it would only repeat another or is not known. */
const char *diff_whole_title(const struct diff *diff, enum whole_measure measure);
uint64_t diff_whole_unit(const struct diff *diff, enum whole_measure measure);

/* Sentences, which the caller frees: what a side holds; how the whole changed; and which function
 * explains that, or else how many changed. */
char *diff_run_text(const struct diff *diff, enum diff_side side);
char *diff_total_text(const struct diff *diff);
char *diff_functions_text(const struct diff *diff);
/* What rose by more than the limit of a gate that fails. */
char *diff_failure_text(const struct diff *diff, const struct diff_gate *gate);
