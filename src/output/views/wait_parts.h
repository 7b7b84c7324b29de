/* What the views of waits, locks, the critical path and the longest have in common. */
#pragma once

#include "analysis/waits/time_use.h"
#include "output/views/sections.h"

/* These are a view's `check`. The second also refuses recordings that have only sums of waits. */
ERROR_RESULT struct error *check_waits(const struct selection *selection);
ERROR_RESULT struct error *check_single_waits(const struct selection *selection);

/* The fields `thread`, `pid` and `tid`, of which text shows the name and the tid under `title`.
 * The lane may be NO_LANE. */
void table_lane(struct table *table, const char *title, const struct history *history,
                uint32_t lane);
/* The names of a stack's functions, innermost first, without those of the kernel and of a wait. */
void json_stack(struct json *json, const char *key, const struct selection *selection,
                uint32_t stack);
/* Appends "name (file.c:9) <- caller <- caller". */
void add_wait_place(const struct terminal *terminal, const struct wait_row *row,
                    struct buffer *text);
