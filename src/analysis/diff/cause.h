/* What the significant rows of a judged diff amount to. */
#pragma once

#include "analysis/diff/amounts.h"

/* Marks the rows between which time only moved, and takes back their verdicts. */
void diff_find_moves(struct diff *diff, const struct diff_evidence *evidence);
/* Sets the diff's `cause`. */
void diff_find_cause(struct diff *diff);
