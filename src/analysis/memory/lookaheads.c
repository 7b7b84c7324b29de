#include "analysis/memory/lookaheads.h"

#include "base/dict.h"

size_t *lookahead_samples(const struct profile *profile, const struct input *input) {
    size_t count = input->recording->lookaheads.len;
    size_t *samples = memory_new(count + 1, sizeof *samples);
    AUTO(dict_free) DICT(size_t) by_moment = {0};
    for (size_t i = 0; i < count; i++) {
        const struct lookahead *ahead = &input->recording->lookaheads.items[i];
        *dict_insert(&by_moment, NULL,
                     KEY_NUMBERS(ahead->time, ahead->thread + input->thread_shift)) = i;
        samples[i] = NO_SAMPLE;
    }
    for (size_t i = input->first_sample; count && i < input->first_sample + input->sample_count;
         i++) {
        const size_t *number = dict_find(
            &by_moment, KEY_NUMBERS(profile->samples.time[i], profile->samples.thread[i]));
        if (number && samples[*number] == NO_SAMPLE)
            samples[*number] = i;
    }
    return samples;
}
