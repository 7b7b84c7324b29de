#include "symbols/find/fetched_files.h"

#include "base/buffer.h"
#include "base/cache_folder.h"

char *fetched_file_path(const struct identity *identity, bool is_debug_file) {
    AUTO_FREE char *cache = identity->kind == IDENTITY_NONE ? NULL : cache_folder();
    if (!cache)
        return NULL;
    struct buffer path = {0};
    buffer_printf(&path, "%s/fetched/%s", cache, identity->kind == IDENTITY_HASH ? "hash-" : "");
    for (size_t i = 0; i < identity->size; i++)
        buffer_printf(&path, "%02x", identity->bytes[i]);
    buffer_add_text(&path, is_debug_file ? ".debug" : "");
    return buffer_take_string(&path);
}
