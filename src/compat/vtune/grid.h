/* Tables as VTune prints them: aligned under dashes, or with a delimiter. */
#pragma once

#include "output/table.h"

enum figure_kind {
    FIGURE_SECONDS,
    FIGURE_PERCENT,
    FIGURE_BYTES,
    FIGURE_COUNT,
    FIGURE_RATIO,
};

struct grid_style {
    struct output out;     /* a terminal without a width or colour */
    const char *delimiter; /* NULL for aligned text */
};

/* VTune's CSV has the titles and the order of its text, so the table is always filled as text. Its
 * columns of names say what a row is, and are never hidden. */
struct grid {
    const struct grid_style *style;
    struct table table;
};

struct grid grid_new(const struct grid_style *style);
void grid_figure(struct grid *grid, const char *title, enum figure_kind kind, double value);
/* `lead` is a first cell for every line of CSV, or NULL. Frees the grid. */
void grid_print(struct grid *grid, const char *lead);

struct short_text figure_text(const struct grid_style *style, enum figure_kind kind, double value);
void grid_put_csv(const struct grid_style *style, const char *text, uint32_t indent);
