/* Downloads from the debuginfod servers in DEBUGINFOD_URLS. */
#pragma once

#include "base/progress.h"
#include "image/image.h"

struct debug_server;

enum download {
    DOWNLOAD_DEBUG_FILE,
    DOWNLOAD_BINARY,
    DOWNLOAD_SOURCE, /* the `name` is its absolute path in the line table */
};

/* NULL unless DEBUGINFOD_URLS is set. `progress` must outlive the result. */
struct debug_server *debug_server_new(const struct progress *progress);
void debug_server_free(struct debug_server *server);

/* Sets `*path` to a file in the cache, for the caller to free, or to NULL if no server has it or
 * `server` is NULL. Any thread may call it. After a time-out, only the cache is consulted. */
ERROR_RESULT struct error *debug_server_fetch(struct debug_server *server, enum download kind,
                                              const struct identity *id, const char *name,
                                              char **path);
