/* Changes the command line that a file states, and nothing else in it. */
#pragma once

#include "recording/chunk.h"

/* Appends to `out` a chunk to take the place of `chunk`, if that holds the run and its target is
 * not `target`. Otherwise, and for a damaged chunk, it appends nothing. */
ERROR_RESULT struct error *chunk_retarget(const struct chunk *chunk, const char *target,
                                          struct buffer *out);
