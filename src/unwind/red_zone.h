/* Assembly that realigns its stack may keep the old stack pointer just below the new one, and say
 * so in its tables, as OpenSSL's SHA-2 does. The kernel copies nothing from below sp. */
#pragma once

#include "unwind/walker.h"

/* For a CFA `expression` that has just failed, in the function at `start`. If it failed for want of
 * a word in the red zone, finds the CFA from what the frame holds. Otherwise leaves `end` alone. */
bool red_zone_find_cfa(struct walker *walker, const struct image *image, uint64_t start,
                       struct span expression, uint64_t *cfa);
