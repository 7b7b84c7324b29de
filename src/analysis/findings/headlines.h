/* The first row of each table, as a sentence. These describe a profile and find no fault in it. The
 * viewer shows them, since its tables are in other tabs. */
#pragma once

#include "analysis/findings/findings.h"

/* `functions` is the selection's flat profile by function. */
void headlines_find(const struct selection *selection, const flat_vec *functions,
                    struct findings *headlines);
