/* What stands out in how a program's threads scale. */
#pragma once

#include "analysis/findings/findings.h"
#include "analysis/threads/threads.h"

void findings_of_scaling(const struct profile *profile, const struct scaling *scaling,
                         struct findings *findings);

/* A word for programs: "idle", "runtime", "mpi" or "loop". */
const char *spin_site_kind(const struct profile *profile, const struct spin_site *site);
