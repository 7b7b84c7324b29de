/* The caveats about modules whose functions could not be named. */
#pragma once

#include "analysis/caveats.h"

void check_names(const struct selection *selection, caveat_vec *caveats);
