/* The caveats about modules whose functions could not be named. */
#pragma once

#include "analysis/caveats/caveats.h"

void check_names(const struct selection *selection, caveat_vec *caveats);
/* For views by line or file. */
void check_lines(const struct selection *selection, caveat_vec *caveats);
