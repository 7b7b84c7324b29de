/* What a reader must know of the runs before trusting their comparison. */
#pragma once

#include "analysis/diff/diff.h"

void diff_add_caveats(struct diff *diff);
/* Whether the sides are parts of one run that were cut to different lengths. Their amounts then
 * tell of the cut, and not of the program. */
bool diff_has_unequal_parts(const struct diff *diff);
