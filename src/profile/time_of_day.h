/* Between the times of a profile and those of the calendar, in nanoseconds since 1970. */
#pragma once

#include "profile/profile.h"

/* Makes all times count from the start of the earliest input, as if they were one long run. It does
 * nothing if they do so already, or if any input does not tell its time of day. */
void profile_align_inputs(struct profile *profile);
/* 0 if it is not known, as when several inputs each count from their own start. */
uint64_t profile_time_of_day(const struct profile *profile, uint64_t time);

/* Whether the inputs were aligned, and are not the ranks of a job: they are parts of one run. */
bool profile_is_in_stretches(const struct profile *profile);
/* Whether most inputs begin just as another ends, as the recordings of a session do. */
bool profile_inputs_follow_on(const struct profile *profile);
