/* What to do about stacks that were cut for want of unwind tables. */
#pragma once

#include "profile/selection.h"

/* Fits the module in which most of them end. The selection has some. The caller frees it. */
char *cut_advice(const struct selection *selection);
/* For stacks that perf left without their roots, counted by how they end. NULL if there is none. */
const char *cut_advice_for_perf(const struct selection *selection, const struct amount *ends);
