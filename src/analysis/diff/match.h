/* Which functions of two profiles are the same, though the program was rebuilt or renamed. */
#pragma once

#include "analysis/diff/diff.h"
#include "profile/flat.h"

/* Adds a row without amounts for each function in `functions`, and fills in `row_of`. */
void diff_match(struct diff *diff, const flat_vec functions[2]);
