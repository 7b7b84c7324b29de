/* Names the generated code of a perf.data from the /tmp/perf-PID.map that its JIT left behind. */
#pragma once

#include "import/perf/file_origin.h"
#include "import/perf/scene.h"

/* Writes the symbols, and a note on where they are from. `is_command` if the processes began
 * during the `duration_ns` of the recording. */
void perf_jit_write_names(const struct perf_scene *scene, struct file_origin *origin,
                          uint64_t duration_ns, bool is_command, struct writer *writer);
