/* Several events side by side: how much of each fell to each row, and the ratios between them. */
#pragma once

#include "events/ratios.h"
#include "profile/flat.h"
#include "profile/sums.h"

/* The greatest standard errors of figures that are shown. */
#define RELATIVE_ERROR 0.2    /* of a ratio: 50 samples of each event */
#define SHARE_ERROR 0.001     /* of a miss ratio that is too small for that */
#define SLOT_SHARE_ERROR 0.05 /* of a share of the slots */

struct event_column {
    uint8_t event;
    struct amount total; /* of its selected samples */
    bool is_scaled;      /* it shared its counter, so its weights are estimates */
};

struct event_table {
    const struct profile *profile;
    /* The selection's event, then the others that every input has: events of different runs would
     * give ratios that mean nothing. */
    VEC(struct event_column) columns;
    measure_vec whole; /* by column */
    ratio_vec ratios;
    const struct topdown_model *model; /* or NULL */

    struct sums cells; /* by key */
};

bool event_is_in_every_input(const struct profile *profile, uint8_t event);

/* Appends to `rows`, which are those of the selection's event, the rows that only other events
 * have. Cells are of the row itself, or with `by_total` also of what it calls. Free the table even
 * if this fails. */
ERROR_RESULT struct error *event_table_make(const struct selection *selection,
                                            const struct grouping *grouping, bool by_total,
                                            flat_vec *rows, struct event_table *table);
/* A table without rows. */
void event_table_of_totals(const struct selection *selection, struct event_table *table);
void event_table_free(struct event_table *table);

/* Whether any of its events is. */
bool event_table_is_scaled(const struct event_table *table);
/* By column. `key` is that of one of the rows. */
const struct amount *event_table_cells(const struct event_table *table, uint32_t key);
/* The same as estimates. The caller frees them. */
measure_vec event_table_measures(const struct event_table *table, uint32_t key);

/* These give NAN where the samples are too few for the figure to mean anything. */
double trusted_ratio(const struct ratio *ratio, const measure_vec *measures);
struct topdown trusted_topdown(const struct event_table *table, const measure_vec *measures);
