/* The tables of `vtune -report`. */
#pragma once

#include "compat/vtune/metrics.h"
#include "profile/grouping.h"

#define UNKNOWN "[Unknown]"

struct table_options {
    const struct metrics *metrics; /* at least one */
    const char *group_by;          /* or NULL */
    uint64_t limit;                /* of rows */
};

ERROR_RESULT struct error *report_grouped(const struct table_options *options, struct grid *grid);
ERROR_RESULT struct error *report_top_down(const struct table_options *options, struct grid *grid);
ERROR_RESULT struct error *report_callstacks(const struct table_options *options,
                                             struct grid *grid);
/* Prints several tables, with figures between them. */
ERROR_RESULT struct error *report_summary(const struct metrics *metrics,
                                          const struct grid_style *style);

/* A cell with the name of a function, without its parameters. */
struct table_cell *put_function_name(struct grid *grid, const char *title, const char *name);
/* What -group-by takes, with the title of each key's column. */
void print_group_keys(FILE *stream);
