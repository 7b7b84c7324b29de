/* The finding `scalar-loop`: a hot loop in own code that could work on vectors, and does not. */
#pragma once

#include "analysis/findings/findings.h"
#include "recording/loops.h"

void findings_of_loops(const struct selection *selection, struct findings *findings);

/* What to try, in a sentence; NULL where vectors are no likely gain. `own_part` is how much of the
 * loop's time is in its own instructions. */
const char *loop_advice(const struct code_loop *loop, double own_part);
