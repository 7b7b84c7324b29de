/* What a recording holds. The selection is unfiltered, of a profile with one input. */
#pragma once

#include "analysis/caveats/caveats.h"
#include "output/table.h"

/* As text or JSON. */
void info_show(const struct output *out, const struct selection *selection,
               const caveat_vec *caveats);
