/* The part of merging that decides which functions and lines are the same. */
#pragma once

#include "profile/profile.h"

/* Appends the modules and frames of the last input, in their order, and frees its frames. */
void profile_add_frames(struct profile *profile, struct recording *recording);
