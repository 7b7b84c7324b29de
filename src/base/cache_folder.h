/* Where Scorch keeps what it can make again. */
#pragma once

#include <sys/types.h>

/* $XDG_CACHE_HOME/scorch or ~/.cache/scorch, created if need be. NULL unless it is this user's own
 * and closed to others, as it is not when sudo keeps someone else's HOME. The caller frees it. */
char *cache_folder(void);
/* The same for another user, with whose rights the caller is using files. */
char *cache_folder_of(uid_t user, const char *home);
