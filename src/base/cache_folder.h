/* Where Scorch keeps what it can make again. */
#pragma once

#include "base/cursor.h"

#include <sys/types.h>

/* $XDG_CACHE_HOME/scorch or ~/.cache/scorch, created if need be. NULL unless it is this user's own
 * and closed to others, as it is not when sudo keeps someone else's HOME. The caller frees it. */
char *cache_folder(void);
/* The same for another user, with whose rights the caller is using files. */
char *cache_folder_of(uid_t user, const char *home);

struct cache_limits {
    uint64_t bytes, files;
};

/* Makes a private file of the parts, and its folder if need be. Others see all of it or none. */
bool cache_write(const char *path, const struct span *parts, size_t count);
/* Removes the folder's files that were modified longest ago, until it is within the limits. So a
 * reader marks a file as used by setting its time. */
void cache_trim(const char *path, struct cache_limits limits);
