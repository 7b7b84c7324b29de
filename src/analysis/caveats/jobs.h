#pragma once

#include "analysis/caveats/caveats.h"

/* Whether merged files of ranks are the whole of one job. */
void check_job(const struct profile *profile, caveat_vec *caveats);
