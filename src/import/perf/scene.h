/* How a perf.data relates to this machine, which decides what may be believed of the files here. */
#pragma once

#include "import/import.h"
#include "import/perf/header.h"

#include <sys/stat.h>

struct perf_scene {
    const struct perf_header *header;
    const struct import_options *options;
    /* Of the perf.data, in nanoseconds since 1970. `created` is 0 if it is not known. */
    uint64_t created, written;
    bool is_piped; /* so its times are not known, and it may be arriving as it is recorded */
    uint32_t owner;
    bool has_own_inodes; /* a mapped file was found here with the recorded inode */
};

/* `fd` is the perf.data, or a pipe that brings it. */
struct perf_scene perf_scene_of(int fd, const struct import_options *options);

/* Whether the file names a host, and not this one. */
bool scene_is_other_host(const struct perf_scene *scene);
/* Whether it names this host and this kernel's release, or where it names none, has our inodes. */
bool scene_is_this_system(const struct perf_scene *scene);
/* Likewise, and the file was written since the machine started. */
bool scene_is_this_boot(const struct perf_scene *scene);

uint64_t timespec_ns(struct timespec time);
/* When a file was created, or 0 where the file system does not tell. */
uint64_t file_birth_ns(int fd);
