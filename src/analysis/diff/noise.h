/* Whether a difference between two runs is more than noise. docs/diff.md gives the reasoning. */
#pragma once

#include "analysis/diff/diff.h"

/* `all` is each run as a whole, and has weight and samples on both sides. */
bool diff_total_is_significant(const struct amount all[2], struct diff_options options);
bool diff_part_is_significant(const struct amount part[2], const struct amount all[2],
                              struct diff_options options);
