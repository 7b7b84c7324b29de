/* Whether a difference between two runs is more than noise. A function's samples are taken as
 * Poisson counts. What the rest of the program shares of the change is discounted, up to the noise
 * option, since the machine's speed moves all functions together. */
#pragma once

#include "analysis/diff/diff.h"

/* `all` is each run as a whole, and has weight and samples on both sides. */
bool diff_total_is_significant(const struct amount all[2], struct diff_options options);
bool diff_part_is_significant(const struct amount part[2], const struct amount all[2],
                              struct diff_options options);
