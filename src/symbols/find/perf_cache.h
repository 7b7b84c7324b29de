/* The copies of binaries that `perf record` keeps by build ID, in ~/.debug. */
#pragma once

#include "image/image.h"

enum {
    PERF_BUILD_ID_SIZE = 20 /* perf keeps no more of a build ID */
};

/* The path of one `part` of an entry: "elf", "debug", "vdso" or "kallsyms". An older perf kept
 * only the binary, as the entry itself: `part` is "" for that. `folder` is NULL for the user's own
 * cache. For the caller to free; NULL if there is no such file. */
char *perf_cache_path(const char *folder, const struct identity *id, const char *part);
