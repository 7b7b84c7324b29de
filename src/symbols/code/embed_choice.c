#include "symbols/code/embed_choice.h"

enum {
    LEAST_SAMPLES = 2,
    SELF_ONE_IN = 2000, /* a function counts with this part of the samples as its own, */
    TOTAL_ONE_IN = 50,  /* or with this part in it and its callees */
    TOTAL_DISCOUNT = 16,
};

#define NO_FUNCTION UINT32_MAX

/* Returns the function of each frame. */
static uint32_t *group_frames(const struct recording *recording, hot_function_vec *functions) {
    uint32_t *by_frame = memory_new(recording->frames.len, sizeof *by_frame);
    AUTO(map_free) struct map numbers = {0};
    for (size_t i = 0; i < recording->frames.len; i++) {
        const struct recorded_frame *frame = &recording->frames.items[i];
        const struct names *names = recording->modules.items[frame->module].names;
        const struct named_offset *named = names ? names_find(names, frame->offset) : NULL;
        by_frame[i] = NO_FUNCTION;
        if (!named)
            continue;
        uint32_t holder = names->places.items[named->first_place + named->place_count - 1].function;
        bool added = false;
        struct map_entry *entry = map_insert(&numbers, map_pair(frame->module, holder), &added);
        if (added) {
            entry->value = functions->len;
            vec_push(functions, (struct hot_function){.module = frame->module, .function = holder});
        }
        by_frame[i] = (uint32_t)entry->value;
        vec_push(&functions->items[by_frame[i]].offsets, frame->offset);
    }
    return by_frame;
}

static void count_samples(const struct recording *recording, const uint32_t *by_frame,
                          hot_function_vec *functions) {
    const struct recorded_stack *stacks = recording->stacks.items;
    AUTO_FREE uint64_t *self = memory_new(recording->stacks.len, sizeof *self);
    AUTO_FREE uint64_t *below = memory_new(recording->stacks.len, sizeof *below);
    for (size_t i = 0; i < recording->samples.len; i++)
        self[recording->samples.stack[i]]++;
    for (size_t i = recording->stacks.len; i-- > STACK_END_COUNT;) {
        uint32_t parent = stacks[i].parent, number = by_frame[stacks[i].frame];
        below[parent] += self[i] + below[i];
        if (number == NO_FUNCTION)
            continue;
        struct hot_function *function = &functions->items[number];
        function->self += self[i];
        if (parent < STACK_END_COUNT || by_frame[stacks[parent].frame] != number)
            function->total += self[i] + below[i];
        if (function->total > recording->samples.len)
            function->total = recording->samples.len;
    }
}

static int most_deserving_first(const void *a, const void *b) {
    const struct hot_function *left = a, *right = b;
    int order = COMPARE(right->self * TOTAL_DISCOUNT + right->total,
                        left->self * TOTAL_DISCOUNT + left->total);
    return order ? order : COMPARE(left->offsets.items[0], right->offsets.items[0]);
}

hot_function_vec hot_functions_find(const struct recording *recording) {
    hot_function_vec functions = {0};
    AUTO_FREE uint32_t *by_frame = group_frames(recording, &functions);
    count_samples(recording, by_frame, &functions);
    size_t kept = 0, samples = recording->samples.len;
    vec_for_each (function, &functions) {
        /* An interpreted function's own samples are in the interpreter's frames below it. */
        bool is_interpreted =
            recording->modules.items[function->module].info.kind == MODULE_INTERPRETED;
        uint64_t self = is_interpreted ? function->total : function->self;
        if (function->total >= LEAST_SAMPLES &&
            (self * SELF_ONE_IN >= samples || function->total * TOTAL_ONE_IN >= samples))
            functions.items[kept++] = *function;
        else
            vec_free(&function->offsets);
    }
    functions.len = kept;
    vec_sort(&functions, most_deserving_first);
    return functions;
}

void hot_functions_free(hot_function_vec *functions) {
    vec_for_each (function, functions)
        vec_free(&function->offsets);
    vec_free(functions);
}
