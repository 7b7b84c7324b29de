#include "profile/time_of_day.h"

static bool has_moved(const struct profile *profile) {
    vec_for_each (input, &profile->inputs)
        if (input->start_ns)
            return true;
    return false;
}

bool profile_is_in_stretches(const struct profile *profile) {
    return !profile->shares_timeline && has_moved(profile);
}

void profile_align_inputs(struct profile *profile) {
    uint64_t first_start = UINT64_MAX;
    vec_for_each (input, &profile->inputs) {
        uint64_t start = recording_time_of_day(input->recording, 0);
        first_start = start < first_start ? start : first_start;
    }
    if (first_start && !has_moved(profile))
        profile_move_inputs(profile, first_start, false);
}

uint64_t profile_time_of_day(const struct profile *profile, uint64_t time) {
    if (!profile->inputs.len || (profile->inputs.len > 1 && !has_moved(profile)))
        return 0;
    /* A clock may have been set meanwhile, so the input that began last before then tells. */
    const struct input *latest = NULL;
    vec_for_each (input, &profile->inputs)
        if (input->start_ns <= time && (!latest || input->start_ns > latest->start_ns))
            latest = input;
    return latest ? recording_time_of_day(latest->recording, time - latest->start_ns) : 0;
}
