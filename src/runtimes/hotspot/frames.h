/* Steps through the frames of HotSpot's generated code on x86-64. */
#pragma once

#include "runtimes/hotspot/jvm.h"

/* As the `step` of struct unwind_hook, for a walker whose address is in the code cache. Sets
 * `*is_estimate` if it had to judge by a place nearby which inlined method or line was running. */
enum hook_result frames_step(struct jvm *jvm, struct walker *walker, struct hook_frames *frames,
                             bool *is_estimate);
