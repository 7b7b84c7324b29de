/* The rules on allocation. */
#pragma once

#include "analysis/findings/findings.h"

void findings_of_leaks(const struct selection *selection, struct findings *findings);
/* The site that allocates most. */
void headline_of_heap(const struct selection *selection, struct findings *headlines);
