/* Code that is known by its bytes: signal trampolines, and the roots of threads and coroutines.
 * Their tables are often missing, and sometimes wrong. */
#pragma once

#include "image/layout.h"
#include "unwind/rule.h"

/* `planted` says that the address was returned to, but follows no call. */
bool landmark_rule(const struct image *image, uint64_t address, bool planted, struct rule *rule);
/* Whether `address` follows the call by which glibc on x86-64 runs main or a thread's function. */
bool landmark_starts_thread(const struct image *image, uint64_t address);
