#include "base/cache_folder.h"

#include "base/memory.h"

#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_ours(const char *path, mode_t forbidden) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & forbidden);
}

char *cache_folder(void) {
    const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    AUTO_FREE char *caches = NULL;
    if (chosen && *chosen == '/')
        caches = string_copy(chosen);
    else if (home && *home == '/' && is_ours(home, 0))
        caches = string_format("%s/.cache", home);
    else
        return NULL;
    mkdir(caches, 0700);
    if (!is_ours(caches, 0))
        return NULL;
    AUTO_FREE char *folder = string_format("%s/scorch", caches);
    mkdir(folder, 0700);
    return is_ours(folder, 0077) ? TAKE(folder) : NULL;
}
