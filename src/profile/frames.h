/* The part of merging that decides which functions, lines and frames are the same. */
#pragma once

#include "profile/profile.h"

/* By frame of the last input: the profile's number for it. `modules` are the numbers of its
 * modules. Unless `share`, all are appended in their order. The caller frees the array. */
uint32_t *profile_add_frames(struct profile *profile, const uint32_t *modules, bool share);
/* Gives the input's waits for a lock a leaf that names it, such as "[futex queue.mutex]", so that
 * every view of stacks tells locks apart. */
void profile_show_locks(struct profile *profile, const struct input *input);
