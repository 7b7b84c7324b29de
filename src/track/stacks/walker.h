/* The part of the pipeline that several threads can run at once, each with a walker of its own: the
 * source, the passes, and looking up what the recording already has of the stack. */
#pragma once

#include "track/stacks/sample_stack.h"

struct pending_frame {
    struct frame frame;
    uint32_t id; /* in the recording, or WRITER_NO_ID */
};

struct walked_stack {
    struct walk walk;
    uint32_t known;                /* the id of the longest part from the root that has one */
    struct pending_frame *pending; /* the rest, leaf first */
    size_t pending_count;
    bool is_own_work;
};

struct stack_walker;

struct stack_walker *stack_walker_new(const struct stack_context *context,
                                      const struct writer *writer);
void stack_walker_free(struct stack_walker *walker);

/* `stack` has its sample, space and `is_of_old_program`. Nothing may change the writer, the modules
 * or that space meanwhile. */
struct walked_stack stack_walker_walk(struct stack_walker *walker, struct sample_stack stack);
/* Likewise, but only fills in the frames, which last until the next walk. */
void stack_walker_find_frames(struct stack_walker *walker, struct sample_stack *stack);
/* Frees the pending frames of all that it has returned. */
void stack_walker_release(struct stack_walker *walker);
/* To be called when ids of stacks or pointers to modules cease to hold. */
void stack_walker_forget(struct stack_walker *walker);
