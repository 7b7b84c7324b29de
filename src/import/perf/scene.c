#include "import/perf/scene.h"

#include "base/clock.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

uint64_t timespec_ns(struct timespec time) {
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t file_birth_ns(int fd) {
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0 || !(status.stx_mask & STATX_BTIME))
        return 0;
    return (uint64_t)status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec;
}

struct perf_scene perf_scene_of(int fd, const struct import_options *options) {
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return (struct perf_scene){.options = options, .is_piped = true, .owner = geteuid()};
    return (struct perf_scene){.options = options,
                               .created = file_birth_ns(fd),
                               .written = timespec_ns(status.st_mtim),
                               .owner = status.st_uid};
}

bool scene_is_other_host(const struct perf_scene *scene) {
    struct utsname own;
    const char *host = scene->header->run.host;
    return *host && (uname(&own) != 0 || strcmp(host, own.nodename) != 0);
}

bool scene_is_this_system(const struct perf_scene *scene) {
    const struct run_info *run = &scene->header->run;
    if (!*run->host || !*run->kernel)
        return scene->has_own_inodes && !scene_is_other_host(scene);
    struct utsname own;
    return !scene_is_other_host(scene) && uname(&own) == 0 && strcmp(run->kernel, own.release) == 0;
}

bool scene_is_this_boot(const struct perf_scene *scene) {
    return scene_is_this_system(scene) &&
           (scene->is_piped ||
            scene->written > clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME));
}
