/* What a recording holds. The selection is unfiltered, of a profile with one input. */
#pragma once

#include "analysis/caveats.h"
#include "output/terminal.h"

void info_text(const struct selection *selection, const caveat_vec *caveats,
               const struct terminal *terminal);
void info_json(const struct selection *selection, const caveat_vec *caveats, FILE *stream);
