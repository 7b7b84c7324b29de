/* Private copies of source files as they were when a run was named, so that a recording need only
 * hold their hashes. Under sudo the cache is that of the user who gets the recording. */
#pragma once

#include "recording/source.h"

/* Stores the content of the file that `source` describes, and gives `source` its key. Where there
 * is no cache, or no room, it gets none. Returns whether the cache has grown. */
bool source_cache_put(struct source *source, struct span content);
/* False unless the cache holds the very file that `recorded` describes, path included. */
bool source_cache_get(const struct source *recorded, struct buffer *content);
/* Removes the files that were used longest ago, until the cache is within its limits. */
void source_cache_trim(void);
