/* Tells from V8's symbols which native code collects garbage, compiles, or is a function of the
 * standard library, and puts a frame that says so above it. */
#pragma once

#include "image/symbols.h"
#include "runtimes/v8/build.h"
#include "track/runtimes/runtime.h"

/* For each symbol of the file, and then once. */
void v8_landmarks_add(struct v8_build *build, const struct image *image,
                      const struct image_symbol *symbol);
void v8_landmarks_sort(struct v8_build *build);

/* Returns a bit for each `enum v8_landmark_kind` that the stack was in. */
unsigned v8_landmarks_mark(const struct v8_build *build, struct runtime *runtime,
                           struct sample_stack *stack);
