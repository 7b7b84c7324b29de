/* Finds the files that a perf.data's processes had mapped, and takes none that may be another. */
#pragma once

#include "import/perf/scene.h"
#include "track/process/modules.h"

typedef DICT(bool) perf_path_set; /* by perf_path_key */

/* `{scene}` is ready for use. */
struct perf_binaries {
    struct perf_scene *scene;
    DICT(struct inode) first_inodes; /* by perf_path_key */
    /* Paths that stood for several files in turn. perf looks up build IDs by path as it ends, so
     * its table cannot be believed for these. If one is added, the import must begin again. */
    perf_path_set replaced_paths;
    const struct modules *modules;
};

/* Fills in the file, the build ID and the problem of a module that has only its path. */
void perf_binaries_find(struct perf_binaries *binaries, const struct map_event *event,
                        struct tracked_module *module);
void perf_binaries_free(struct perf_binaries *binaries);
