/* What a reader must know of the runs before trusting their comparison. */
#pragma once

#include "analysis/diff/diff.h"

void diff_add_caveats(struct diff *diff);
