/* Writes the stacks that allocate. Blocks outlive the parts of a session, whose ids start afresh,
 * so there it also keeps what each stack is made of, to write it again in the next part. */
#pragma once

#include "probes/heap/channel.h"
#include "track/stacks/pipeline.h"

struct heap_frame {
    uint64_t offset;
    uint32_t caller; /* a stack */
    uint32_t module; /* its `module.id`, since the module itself may be freed */
};
typedef VEC(struct heap_frame) heap_frame_vec;

/* Start with the first two. */
struct heap_stacks {
    struct stack_pipeline *pipeline;
    bool is_in_parts;
    heap_frame_vec frames; /* by the id of the stack; those that no allocation has are zeros */
};

/* The id of the stack with that frame, as it was at that time, on top of `caller`. */
uint32_t heap_stacks_add(struct heap_stacks *stacks, uint32_t caller, struct frame frame,
                         uint64_t time);
/* Gives the id of the stack in a HEAP_STACK_COPY. False if that is malformed. */
bool heap_stacks_unwind(struct heap_stacks *stacks, struct process *process,
                        const struct heap_record *record, struct span payload, uint32_t *stack);

/* Carries stacks from the last part into the one that has just begun. */
struct stack_carry {
    struct heap_stacks *stacks;
    heap_frame_vec old_frames;
    u32_vec new_ids;    /* by the old id; 0 until it is written */
    struct map modules; /* by `module.id` */
};

struct stack_carry stack_carry_begin(struct heap_stacks *stacks);
/* Replaces an id of the last part with one of this. */
void stack_carry(struct stack_carry *carry, uint32_t *stack);
void stack_carry_end(struct stack_carry *carry);
