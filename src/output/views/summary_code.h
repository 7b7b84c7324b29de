/* The parts of the summary that lead from the hottest rows to the user's code. */
#pragma once

#include "output/views/report.h"

/* Each is text, or a member in JSON. `calls` is by function. */
void summary_show_own_lines(const struct report *report);
void summary_show_hot_path(const struct report *report, const struct tree *calls);
