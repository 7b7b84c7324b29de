/* The cache of binaries and debug files that were fetched from other machines. A file's name comes
 * from its identity alone. */
#pragma once

#include "image/image.h"

/* NULL if there is no cache, or no identity. The file and its folder need not exist. The caller
 * frees it. */
char *fetched_file_path(const struct identity *identity, bool is_debug_file);
