#include "recording/earlier.h"

/* Adds the frame that a late sample at frame `number` belongs at, if that is another. */
static uint32_t earlier_frame(struct recording *recording, uint32_t number) {
    struct recorded_frame frame = recording->frames.items[number];
    const struct names *names = recording->modules.items[frame.module].names;
    const struct named_offset *own = names ? names_find(names, frame.offset) : NULL;
    if (!own || !own->earlier)
        return number;
    frame.offset += (uint64_t)(int64_t)own->earlier;
    frame.into_function = 0;
    const struct named_offset *earlier = names_find(names, frame.offset);
    /* What counts as spinning already allows for the sample's coming late. */
    if (!earlier || earlier->spin != own->spin)
        return number;
    vec_push(&recording->frames, frame);
    return (uint32_t)recording->frames.len - 1;
}

/* By stack: whether anything but late samples refers to it. The caller frees them. */
static bool *find_shared_stacks(const struct recording *recording) {
    bool *is_shared = memory_new(recording->stacks.len, sizeof *is_shared);
    if (recording->accesses.len)
        return memset(is_shared, true, recording->stacks.len);
    vec_for_each (stack, &recording->stacks)
        is_shared[stack->parent] = true;
    vec_for_each (span, &recording->spans)
        is_shared[span->stack] = true;
    for (size_t i = 0; i < recording->samples.len; i++)
        is_shared[recording->samples.stack[i]] |= !sample_comes_late(recording, i);
    return is_shared;
}

static bool has_earlier_offsets(const struct recording *recording) {
    vec_for_each (module, &recording->modules)
        for (size_t i = 0; module->names && i < module->names->offsets.len; i++)
            if (module->names->offsets.items[i].earlier)
                return true;
    return false;
}

void recording_move_late_samples(struct recording *recording) {
    if (!has_earlier_offsets(recording))
        return;
    AUTO_FREE bool *is_shared = find_shared_stacks(recording);
    /* 1 + what takes the place of each, or 0 until that is known. */
    AUTO_FREE uint32_t *frames = memory_new(recording->frames.len, sizeof *frames);
    AUTO_FREE uint32_t *stacks = memory_new(recording->stacks.len, sizeof *stacks);
    for (size_t i = 0; i < recording->samples.len; i++) {
        uint32_t number = recording->samples.stack[i];
        if (!sample_comes_late(recording, i))
            continue;
        if (!stacks[number]) {
            struct recorded_stack stack = recording->stacks.items[number];
            if (!frames[stack.frame])
                frames[stack.frame] = 1 + earlier_frame(recording, stack.frame);
            bool is_copied = is_shared[number] && frames[stack.frame] - 1 != stack.frame;
            if (is_copied)
                vec_push(&recording->stacks, stack);
            stacks[number] = is_copied ? (uint32_t)recording->stacks.len : 1 + number;
            recording->stacks.items[stacks[number] - 1].frame = frames[stack.frame] - 1;
        }
        recording->samples.stack[i] = stacks[number] - 1;
    }
}
