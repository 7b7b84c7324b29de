/* The one chain of calls that best says where the time goes. */
#pragma once

#include "profile/tree.h"

/* The nodes from a root down, each the heaviest callee of the one before. It starts at `main` if
 * it passes it, and ends where the time stays or scatters. The caller frees it. */
u32_vec hot_path_find(const struct tree *calls);
