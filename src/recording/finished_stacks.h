/* RECORD_FINISHED_STACKS: what resolving made of the raw stacks. */
#pragma once

#include "base/dict.h"
#include "recording/raw_stack.h"

struct finished_frame {
    uint64_t module; /* its number in the file */
    uint64_t offset;
    uint32_t into_function;
};

/* `frames` are the whole stack, leaf first. */
void finished_stacks_add(struct buffer *record, struct sample_key sample, enum stack_end end,
                         const struct finished_frame *frames, size_t count);
/* Gives samples their new stacks, from such records among the attachments from that one on. */
void finished_stacks_apply(struct recording *recording, size_t first_attachment);

/* Finds truncated samples by key, and modules by their number in the file. */
struct recording_index {
    DICT(size_t) samples;
    struct map modules;
};

struct recording_index recording_index_make(const struct recording *recording);
bool recording_index_sample(const struct recording_index *index, struct sample_key key,
                            size_t *sample);
bool recording_index_module(const struct recording_index *index, uint64_t id, uint32_t *module);
void recording_index_free(struct recording_index *index);
