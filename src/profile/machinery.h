/* The native code by which a runtime runs a program's functions: its interpreter, its stubs, its
 * collector. A recording has those frames between the program's own, and a profile leaves them out,
 * so that their time counts for the function that they run. */
#pragma once

#include "profile/profile.h"

/* Whether the function is the machinery of any runtime, whether or not that runtime's frames were
 * recorded. */
bool function_is_machinery(const struct profile *profile, const struct profile_function *function);

/* Folds the stacks of a recording that is about to join the profile, whose numbers for its frames
 * are `frames`. A stack without a frame of a runtime stays as it is. */
void machinery_fold(const struct profile *profile, struct recording *recording,
                    const uint32_t *frames);
