/* Turns a perf.data into a recording. */
#pragma once

#include "import/perf/scene.h"

struct perf_source {
    struct perf_scene scene;
    struct span file;   /* all of it, or if `pipe_fd` is open, the start of the pipe form */
    bool is_mapped;     /* by file_map */
    int pipe_fd;        /* where the rest comes from, or -1 */
    const char *folder; /* that of `perf record --threads`, or NULL */
    uint64_t size;      /* set to that of all that was read */
};

/* Writes the recording to `fd`, an empty file. A damaged end costs only itself. */
ERROR_RESULT struct error *perf_data_convert(struct perf_source *source, int fd);
