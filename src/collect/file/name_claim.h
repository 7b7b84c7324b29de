/* Keeps two recorders from taking one name between their look at it and their first file there. */
#pragma once

#include <stdbool.h>

/* False if another process has claimed the name of `path`. Otherwise the claim lasts until `*fd` is
 * closed. That is -1 where the folder cannot be read or locked, and nothing is claimed. */
bool name_claim(const char *path, int *fd);
