/* Resolves one short recording after another. It keeps files open, and names each place in them
 * once. The kernel and JITs, whose code changes, get the names that each recording holds. */
#pragma once

#include "recording/recording.h"

struct name_cache;

__attribute__((returns_nonnull)) struct name_cache *name_cache_new(void);
void name_cache_free(struct name_cache *cache);
/* Like resolve, for a recording without names. Needs a stack as large as the main thread's. */
void name_cache_resolve(struct name_cache *cache, struct recording *recording);
