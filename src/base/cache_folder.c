#include "base/cache_folder.h"

#include "base/memory.h"

#include <stdbool.h>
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
