/* How much sooner a run would have ended without some of its waits. The run is played again on
 * paper: those waits take no time, all work takes as long as it did, and a thread that waited for
 * another goes on when that one would now have woken it. */
#pragma once

#include "analysis/waits/history.h"

/* A share of the elapsed time, for the waits whose stacks are keys of the map. NAN unless the
 * selection is the whole of one command's run, since nothing else has an end to bring forward. */
double gain_without(const struct waits_found *waits, const struct map *stacks);
