/* The caveats that come of recording several events at once. */
#pragma once

#include "analysis/caveats.h"

void check_events(const struct selection *selection, caveat_vec *caveats);
