/* Ties a recording's look-aheads to the samples that they started from, so that filters apply. */
#pragma once

#include "profile/profile.h"

/* By the input's look-ahead: its sample in the profile, or NO_SAMPLE. The caller frees them. */
size_t *lookahead_samples(const struct profile *profile, const struct input *input);
