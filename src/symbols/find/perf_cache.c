#include "symbols/find/perf_cache.h"

#include "base/buffer.h"

#include <sys/stat.h>

char *perf_cache_path(const char *folder, const struct identity *id, const char *part) {
    const char *given = folder ? folder : getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    if (id->kind != IDENTITY_BUILD_ID || (!given && !home))
        return NULL;
    AUTO(buffer_free) struct buffer path = {0};
    buffer_printf(&path, "%s%s/.build-id/", given ? given : home, given ? "" : "/.debug");
    for (size_t i = 0; i < id->size && i < PERF_BUILD_ID_SIZE; i++)
        buffer_printf(&path, i ? "%02x" : "%02x/", id->bytes[i]);
    buffer_printf(&path, "%s%s", *part ? "/" : "", part);
    struct stat status;
    return stat(buffer_string(&path), &status) == 0 && S_ISREG(status.st_mode)
               ? buffer_take_string(&path)
               : NULL;
}
