/* The profile that a page holds: the samples that pass a selection's filter, of every event, and
 * only the names that those need. Each input is the records of a recording, so the page reads it
 * with the reader that every command uses. */
#pragma once

#include "profile/selection.h"

/* Past `row_limit` samples, those of one thread and stack within a step of time become one row, and
 * the step grows tenfold until the rows are few enough. A limit of 0 asks only for the sum of each
 * thread, stack and event. */
void excerpt_write(const struct selection *selection, size_t row_limit, struct buffer *bytes);

struct excerpt {
    struct profile *profile;
    /* What the analyses must know of the filter that it was written with. Every sample passes it.
     */
    struct filter filter;
    bool is_filtered;
    uint8_t event;    /* of the selection */
    uint64_t step_ns; /* a range of whole steps selects exactly */
};

/* The excerpt starts as `{0}`, and is freed by the caller in either case. */
ERROR_RESULT struct error *excerpt_read(struct span bytes, struct excerpt *excerpt);
/* Selects by `filter` among the samples that the excerpt holds. */
void excerpt_select(const struct excerpt *excerpt, struct filter filter, uint8_t event,
                    struct selection *selection);
void excerpt_free(struct excerpt *excerpt);
