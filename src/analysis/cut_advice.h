/* What to do about stacks that were cut for want of unwind tables. */
#pragma once

#include "profile/selection.h"

/* Fits the module in which most of them end. The selection has some. The caller frees it. */
char *cut_advice(const struct selection *selection);
