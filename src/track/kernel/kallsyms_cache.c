/* The cache is a struct header, the entries and the names, as they are in memory. */
#include "base/cache_folder.h"
#include "base/file.h"
#include "base/map.h"
#include "base/staged_file.h"
#include "track/kernel/kallsyms.h"
#include "track/process/residency.h"

enum {
    LAYOUT_VERSION = 1
};

struct header {
    uint64_t key, entries;
};

uint64_t kallsyms_key(void) {
    AUTO_FREE char *boot = file_read_text("/proc/sys/kernel/random/boot_id");
    if (!boot)
        return 0;
    uint64_t key = hash_bytes(boot, strlen(boot), LAYOUT_VERSION);
    AUTO_FREE char *modules = file_read_text("/proc/modules");
    for (char *rest = modules, *line; (line = strsep(&rest, "\n"));) {
        const char *address = strstr(line, " 0x");
        key = hash_bytes(line, strcspn(line, " "), key);
        key = address ? hash_bytes(address, strlen(address), key) : key;
    }
    return key;
}

static char *cache_path(void) {
    AUTO_FREE char *folder = cache_folder();
    return folder ? string_format("%s/kernel-symbols", folder) : NULL;
}

bool kallsyms_load_cache(struct kallsyms *table) {
    AUTO_FREE char *path = cache_path();
    AUTO_CLOSE int fd = path ? file_open_regular(path) : -1;
    AUTO(file_unmap) struct span cache = {0};
    if (fd >= 0)
        error_free(file_map(fd, &cache));
    residency_fence(cache);
    struct cursor in = cursor_of(cache);
    uint64_t key = cursor_u64(&in);
    uint32_t count = (uint32_t)cursor_u64(&in);
    struct span entries = cursor_take(&in, (uint64_t)count * sizeof(struct kallsyms_entry));
    if (in.failed || !key || key != kallsyms_key())
        return false;
    *table = (struct kallsyms){
        .entries = {(struct kallsyms_entry *)entries.data, count},
        .names = {(uint8_t *)in.at, in.left},
        .cache = cache,
    };
    cache = (struct span){0};
    return true;
}

void kallsyms_save_cache(const struct kallsyms *table) {
    struct header header = {kallsyms_key(), table->entries.len};
    AUTO_FREE char *path = cache_path();
    if (!path || !header.key || !header.entries)
        return;
    AUTO(staged_file_close) struct staged_file file = {0};
    struct span entries = {(const uint8_t *)table->entries.items,
                           table->entries.len * sizeof *table->entries.items};
    if (staged_file_open(&file, path) &&
        file_write_all(file.fd, (struct span){(const uint8_t *)&header, sizeof header}) &&
        file_write_all(file.fd, entries) && file_write_all(file.fd, buffer_span(&table->names)))
        staged_file_publish(&file, path);
}
