#include "symbols/source/cache.h"

#include "base/cache_folder.h"
#include "base/file.h"
#include "base/file_rights.h"
#include "base/map.h"
#include "symbols/source/text.h"

#include <pwd.h>
#include <sha2.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CACHE_BYTES = 256 << 20,
    CACHE_FILES = 10000,
};

_Static_assert(SOURCE_KEY_SIZE == SHA256_DIGEST_LENGTH, "a key is a SHA-256");

/* While it is open, this thread uses files with the rights of the cache's owner. */
struct cache {
    char *folder; /* NULL if there is none */
};

static void act_as(uid_t user, gid_t group) {
    setfsgid(group);
    setfsuid(user);
}

static char *folder_of_sudo_user(void) {
    uint32_t user, group;
    struct passwd entry, *found = NULL;
    char room[4096];
    if (!file_sudo_user(&user, &group) ||
        getpwuid_r(user, &entry, room, sizeof room, &found) != 0 || !found)
        return NULL;
    act_as(user, group);
    char *folder = cache_folder_of(user, entry.pw_dir);
    if (!folder)
        act_as(geteuid(), getegid());
    return folder;
}

static struct cache cache_open(void) {
    AUTO_FREE char *parent = folder_of_sudo_user() ?: cache_folder();
    return (struct cache){parent ? string_format("%s/sources", parent) : NULL};
}

static void cache_close(struct cache *cache) {
    if (geteuid() == 0)
        act_as(0, getegid());
    free(cache->folder);
}

/* The name is a hash of the path too, so that a recording cannot pass one file off as another. */
static char *entry_path(const struct cache *cache, const struct source *source) {
    SHA2_CTX context;
    char name[SHA256_DIGEST_STRING_LENGTH];
    SHA256Init(&context);
    SHA256Update(&context, source->key, sizeof source->key);
    SHA256Update(&context, (const uint8_t *)source->path, strlen(source->path));
    return string_format("%s/%s", cache->folder, SHA256End(&context, name));
}

/* Counts as a use of the entry. */
static bool read_entry(const char *path, uint64_t hash, struct buffer *content) {
    AUTO_CLOSE int fd = file_open_regular(path);
    if (fd < 0 || !file_read_fd(fd, SOURCE_SIZE_LIMIT, content) ||
        hash_bytes(content->items, content->len, 0) != hash)
        return false;
    futimens(fd, NULL);
    return true;
}

bool source_cache_put(struct source *source, struct span content) {
    AUTO(cache_close) struct cache cache = cache_open();
    if (!cache.folder)
        return false;
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, content.data, content.size);
    SHA256Final(source->key, &context);
    AUTO_FREE char *path = entry_path(&cache, source);
    AUTO(buffer_free) struct buffer held = {0};
    source->has_key = read_entry(path, source->hash, &held);
    if (source->has_key)
        return false;
    source->has_key = cache_write(path, &content, 1);
    return source->has_key;
}

bool source_cache_get(const struct source *recorded, struct buffer *content) {
    if (!recorded->has_key)
        return false;
    AUTO(cache_close) struct cache cache = cache_open();
    AUTO_FREE char *path = cache.folder ? entry_path(&cache, recorded) : NULL;
    return path && read_entry(path, recorded->hash, content);
}

void source_cache_trim(void) {
    AUTO(cache_close) struct cache cache = cache_open();
    if (cache.folder)
        cache_trim(cache.folder, (struct cache_limits){.bytes = CACHE_BYTES, .files = CACHE_FILES});
}
