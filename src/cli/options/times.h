/* Ranges of time as a user writes them: since the start of the run, such as 1.5-3, or by the
 * reader's clock, such as 14:03-14:04. */
#pragma once

#include "cli/frame/command.h"
#include "profile/selection.h"

/* Its field is a struct filter, and it adds to `times` or to `times_of_day`. */
#define TIMES_OPTION(name, help, field)                                                            \
    { 0, name, "FROM-TO", help, option_times, field, .release = release_times }
option_setter option_times;
void release_times(void *field);

/* The filter's ranges of both kinds, as times of the profile, whose inputs must be aligned if there
 * are times of day. Fails if the profile has none of those times. The caller frees the ranges. */
ERROR_RESULT struct error *times_of_filter(const struct profile *profile,
                                           const struct filter *filter, time_range_vec *ranges);
