#include "base/cache_folder.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/staged_file.h"
#include "base/vec.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool belongs_to(uid_t user, const char *path, mode_t forbidden) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == user &&
           !(status.st_mode & forbidden);
}

char *cache_folder(void) {
    return cache_folder_of(geteuid(), getenv("HOME"));
}

char *cache_folder_of(uid_t user, const char *home) {
    const char *chosen = getenv("XDG_CACHE_HOME");
    AUTO_FREE char *caches = NULL;
    if (chosen && *chosen == '/')
        caches = string_copy(chosen);
    else if (home && *home == '/' && belongs_to(user, home, 0))
        caches = string_format("%s/.cache", home);
    else
        return NULL;
    mkdir(caches, 0700);
    if (!belongs_to(user, caches, 0))
        return NULL;
    AUTO_FREE char *folder = string_format("%s/scorch", caches);
    mkdir(folder, 0700);
    return belongs_to(user, folder, 0077) ? TAKE(folder) : NULL;
}

bool cache_write(const char *path, const struct span *parts, size_t count) {
    AUTO_FREE char *folder = string_copy_n(path, (size_t)(path_base(path) - path));
    mkdir(folder, 0700);
    AUTO(staged_file_close) struct staged_file file = {0};
    bool is_written = staged_file_open(&file, path);
    for (size_t i = 0; is_written && i < count; i++)
        is_written = file_write_all(file.fd, parts[i]);
    return is_written && staged_file_publish(&file, path);
}

struct entry {
    const char *name;
    uint64_t used_ns, size;
};

static int latest_first(const void *a, const void *b) {
    return COMPARE(((const struct entry *)b)->used_ns, ((const struct entry *)a)->used_ns);
}

void cache_trim(const char *path, struct cache_limits limits) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    AUTO(arena_free) struct arena names = {0};
    AUTO_VEC VEC(struct entry) entries = {0};
    struct stat status;
    for (const struct dirent *file; (file = readdir(folder));)
        if (fstatat(dirfd(folder), file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            vec_push(&entries, (struct entry){
                                   .name = arena_string(&names, file->d_name),
                                   .used_ns = (uint64_t)status.st_mtim.tv_sec * SECOND +
                                              (uint64_t)status.st_mtim.tv_nsec,
                                   .size = (uint64_t)status.st_size,
                               });
    vec_sort(&entries, latest_first);
    uint64_t bytes = 0, files = 0;
    vec_for_each (entry, &entries) {
        bytes += entry->size;
        if (++files > limits.files || bytes > limits.bytes)
            unlinkat(dirfd(folder), entry->name, 0);
    }
    closedir(folder);
}
