/* Scorch's caveats, with advice in OProfile's terms. They never enter a report's layout. */
#pragma once

#include "analysis/caveats/caveats.h"

/* Appends those of one event that are not there yet. Truncated stacks count only `with_stacks`.
 * `chosen` has the samples that a report is of, in order of stack, or is NULL for all. */
void warnings_find(const struct profile *profile, uint8_t event, const stack_amount_vec *chosen,
                   bool with_stacks, caveat_vec *warnings);
