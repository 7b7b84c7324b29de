#include "recording/finished_stacks.h"

#include "recording/reader.h"

#define SAMPLE_KEY(key) KEY_NUMBERS((key).time, (key).cpu, (key).event)

typedef DICT(uint32_t) stack_dict; /* by parent and frame */

struct recording_index recording_index_make(const struct recording *recording) {
    struct recording_index index = {0};
    for (uint32_t i = 0; i < recording->modules.len; i++)
        if (recording->modules.items[i].id != MAP_NO_KEY)
            map_insert(&index.modules, recording->modules.items[i].id, NULL)->value = i;

    AUTO_FREE uint8_t *roots = memory_new(recording->stacks.len, 1);
    for (size_t i = 0; i < recording->stacks.len; i++)
        roots[i] = i < STACK_END_COUNT ? (uint8_t)i : roots[recording->stacks.items[i].parent];
    const struct samples *samples = &recording->samples;
    for (size_t i = 0; i < samples->len; i++) {
        struct sample_key key = {samples->time[i], samples->cpu[i], samples->event[i]};
        if (roots[samples->stack[i]] != STACK_WHOLE)
            *dict_insert(&index.samples, NULL, SAMPLE_KEY(key)) = i;
    }
    return index;
}

bool recording_index_sample(const struct recording_index *index, struct sample_key key,
                            size_t *sample) {
    const size_t *known = dict_find(&index->samples, SAMPLE_KEY(key));
    *sample = known ? *known : 0;
    return known;
}

bool recording_index_module(const struct recording_index *index, uint64_t id, uint32_t *module) {
    const struct map_entry *entry = map_find(&index->modules, id);
    *module = entry ? (uint32_t)entry->value : 0;
    return entry;
}

void recording_index_free(struct recording_index *index) {
    dict_free(&index->samples);
    map_free(&index->modules);
}

void finished_stacks_add(struct buffer *record, struct sample_key sample, enum stack_end end,
                         const struct finished_frame *frames, size_t count) {
    const uint64_t numbers[] = {sample.time, sample.cpu, sample.event, end, count};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        buffer_add_uleb(record, numbers[i]);
    while (count--) {
        buffer_add_uleb(record, frames[count].module);
        buffer_add_uleb(record, frames[count].offset);
        buffer_add_uleb(record, frames[count].into_function);
    }
}

/* The stack that has `frame` on top of `parent`. `known` holds those added so far. */
static uint32_t add_step(struct recording *recording, stack_dict *known, uint32_t parent,
                         struct recorded_frame frame) {
    uint32_t *stack = dict_insert(known, NULL, KEY_NUMBERS(parent, frame.module, frame.offset));
    if (!*stack) {
        *stack = (uint32_t)recording->stacks.len;
        vec_push(&recording->stacks,
                 (struct recorded_stack){parent, (uint32_t)recording->frames.len});
        vec_push(&recording->frames, frame);
    }
    return *stack;
}

static void apply_record(struct recording *recording, const struct recording_index *index,
                         stack_dict *known, struct span record) {
    for (struct cursor in = cursor_of(record); in.left;) {
        struct sample_key key = {.time = cursor_uleb(&in)};
        key.cpu = cursor_uleb(&in);
        key.event = cursor_uleb(&in);
        uint64_t end = cursor_uleb(&in), count = cursor_uleb(&in);
        if (end >= STACK_END_COUNT || !count || count > STACK_DEPTH_LIMIT)
            return;
        size_t sample;
        bool is_usable = recording_index_sample(index, key, &sample);
        uint32_t stack = (uint32_t)end;
        for (; count && !in.failed; count--) {
            struct recorded_frame frame;
            is_usable &= recording_index_module(index, cursor_uleb(&in), &frame.module);
            frame.offset = cursor_uleb(&in);
            frame.into_function = (uint32_t)cursor_uleb(&in);
            stack = is_usable ? add_step(recording, known, stack, frame) : 0;
        }
        if (is_usable && !in.failed)
            recording->samples.stack[sample] = stack;
    }
}

void finished_stacks_apply(struct recording *recording, size_t first_attachment) {
    AUTO(recording_index_free) struct recording_index index = {0};
    AUTO(dict_free) stack_dict known = {0};
    bool is_indexed = false;
    for (size_t i = first_attachment; i < recording->attachments.len; i++) {
        if (recording->attachments.items[i].kind != RECORD_FINISHED_STACKS)
            continue;
        if (!is_indexed)
            index = recording_index_make(recording);
        is_indexed = true;
        apply_record(recording, &index, &known, recording->attachments.items[i].bytes);
    }
}

/* The record stays an attachment, which finished_stacks_apply uses once all samples are read. */
static void read_finished_stacks(struct reader *reader, struct cursor *in) {
    struct span payload = cursor_take(in, in->left);
    vec_push(&reader->recording->attachments,
             (struct attachment){RECORD_FINISHED_STACKS, reader_keep(reader, payload)});
    /* The few bytes of a frame there become a frame and a stack. */
    reader->other_memory += payload.size * (uint64_t)STACK_COST;
    reader->needs_every_sample = true;
}

/* A part's samples have these stacks by the time that they are joined. */
const struct record_type finished_stacks_type = {
    .kind = RECORD_FINISHED_STACKS,
    .read = read_finished_stacks,
};
