/* Where Scorch keeps what it can make again. */
#pragma once

/* $XDG_CACHE_HOME/scorch or ~/.cache/scorch, created if need be. NULL unless it is this user's own
 * and closed to others, as it is not when sudo keeps someone else's HOME. The caller frees it. */
char *cache_folder(void);
