/* An entry is the content, the key, and a CRC-32 of the content. It is not synced, so a crash may
 * leave any part of it blank: the checksum is verified at each use. */
#include "symbols/find/derived_cache.h"

#include "base/cache_folder.h"
#include "base/file.h"
#include "base/map.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FOLDER "derived"

enum {
    ROOM_FACTOR = 16 /* an entry takes at most this part of what is free on the disk */
};

static char *entry_path(const char *key) {
    AUTO_FREE char *cache = cache_folder();
    if (!cache)
        return NULL;
    return string_format("%s/" FOLDER "/%016" PRIx64, cache, hash_bytes(key, strlen(key), 0));
}

static uint32_t checksum_of(struct span content) {
    return libdeflate_crc32(0, content.data, content.size);
}

static bool find_content(struct span entry, const char *key, struct span *content) {
    struct cursor in = cursor_of(entry);
    *content = cursor_take(&in, (uint64_t)entry.size - strlen(key) - sizeof(uint32_t));
    struct span stored_key = cursor_take(&in, strlen(key));
    uint32_t checksum = cursor_u32(&in);
    return !in.failed && memcmp(stored_key.data, key, stored_key.size) == 0 &&
           checksum == checksum_of(*content);
}

bool derived_get(const char *key, struct derived *derived) {
    *derived = (struct derived){0};
    AUTO_FREE char *path = entry_path(key);
    AUTO_CLOSE int fd = path ? file_open_regular(path) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || status.st_uid != geteuid() ||
        status.st_mode & (S_IWGRP | S_IWOTH))
        return false;
    error_free(file_map(fd, &derived->mapping));
    if (!find_content(derived->mapping, key, &derived->content)) {
        derived_release(derived);
        return false;
    }
    futimens(fd, NULL);
    return true;
}

void derived_release(struct derived *derived) {
    file_unmap(&derived->mapping);
    derived->content = (struct span){0};
}

bool derived_is_welcome(uint64_t size) {
    AUTO_FREE char *cache = size <= DERIVED_SIZE_LIMIT ? cache_folder() : NULL;
    struct statvfs disk;
    return cache && access(cache, W_OK) == 0 && statvfs(cache, &disk) == 0 &&
           size <= (uint64_t)disk.f_bavail * disk.f_frsize / ROOM_FACTOR;
}

void derived_put(const char *key, struct span content) {
    AUTO_FREE char *path = derived_is_welcome(content.size) ? entry_path(key) : NULL;
    if (!path)
        return;
    uint32_t checksum = htole32(checksum_of(content));
    struct span parts[] = {content,
                           {(const uint8_t *)key, strlen(key)},
                           {(const uint8_t *)&checksum, sizeof checksum}};
    if (!cache_write(path, parts, ARRAY_LEN(parts)))
        return;
    *strrchr(path, '/') = '\0';
    cache_trim(path,
               (struct cache_limits){.bytes = DERIVED_CACHE_BYTES, .files = DERIVED_CACHE_FILES});
}
