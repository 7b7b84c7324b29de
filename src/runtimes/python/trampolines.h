/* Under `-X perf`, Python calls its evaluator through a trampoline that it makes for each function.
 * Those have no unwind tables, and some keep no frame pointer. */
#pragma once

#include "track/runtimes/runtime.h"

/* What is known of one process's generated code: by the start of a mapping, 1 + the index of its
 * kind of trampoline, or 0 for other code. */
typedef struct map trampoline_map;

/* Steps out of a trampoline. It gets a frame, which Python's perf map names, only if `frames` is
 * given: otherwise the Python frame that it stands for is there. */
enum hook_result trampolines_step(trampoline_map *known, const struct runtime *runtime,
                                  struct walker *walker, struct hook_frames *frames);
