/* The rules on allocation. */
#pragma once

#include "analysis/findings/findings.h"

/* Leaks, and with `repeats_table` also the site that allocates most. */
void findings_of_heap(const struct selection *selection, bool repeats_table,
                      struct findings *findings);
/* Much CPU time in the allocator, which takes no recording of the heap to see. */
void findings_of_allocator_time(const struct selection *selection, struct findings *findings);
