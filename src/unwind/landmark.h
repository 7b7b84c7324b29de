/* Code that is known by its bytes: signal trampolines, and the roots of threads and coroutines.
 * Their tables are often missing, and sometimes wrong. */
#pragma once

#include "image/layout.h"
#include "unwind/rule.h"

bool landmark_rule(const struct image *image, uint64_t address, struct rule *rule);
