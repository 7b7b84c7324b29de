/* Which of a diff's changes are more than noise: by the spread of the repeats, or with one run a
 * side by the noise that is assumed. */
#pragma once

#include "analysis/diff/amounts.h"

void diff_judge(struct diff *diff, const struct diff_evidence *evidence);
/* How much the event is taken to differ between equal runs, where repeats do not show it. */
double diff_assumed_noise(const struct diff *diff);
/* Whether a part that is no row changed, by the assumed noise. */
bool diff_part_changed(const struct diff *diff, const struct amount part[2]);
/* Whether every run is of a command, from its start to its exit. */
bool diff_runs_are_whole(const struct diff *diff);
