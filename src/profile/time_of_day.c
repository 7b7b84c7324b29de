#include "profile/time_of_day.h"

#include "base/clock.h"

/* Far less than it takes to end one recording and to start another. */
#define SEAM_NS (2 * MILLISECOND)

static bool has_moved(const struct profile *profile) {
    vec_for_each (input, &profile->inputs)
        if (input->start_ns)
            return true;
    return false;
}

bool profile_is_in_stretches(const struct profile *profile) {
    return !profile->shares_timeline && has_moved(profile);
}

static int earliest_first(const void *a, const void *b) {
    return COMPARE(((const struct time_range *)a)->from, ((const struct time_range *)b)->from);
}

bool profile_inputs_follow_on(const struct profile *profile) {
    AUTO_VEC time_range_vec runs = {0};
    vec_for_each (input, &profile->inputs)
        vec_push(&runs, time_range_from(recording_time_of_day(input->recording, 0),
                                        input->recording->usage.duration_ns));
    vec_sort(&runs, earliest_first);
    size_t seams = 0;
    for (size_t i = 1; i < runs.len; i++) {
        uint64_t end = runs.items[i - 1].to, start = runs.items[i].from;
        seams += runs.items[i - 1].from && (start > end ? start - end : end - start) <= SEAM_NS;
    }
    return seams && 2 * seams >= runs.len - 1;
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
