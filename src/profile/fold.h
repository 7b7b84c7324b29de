/* Makes shorter stacks of longer ones, by leaving frames out. */
#pragma once

#include "recording/recording.h"

#define FRAME_DROPPED UINT32_MAX

typedef VEC(struct recorded_stack) folded_stack_vec;

/* Whether a caller stays may depend on its callees, so each whole stack is folded by one of a few
 * rules. A rule must keep at least one frame of the stacks that have it. */
struct folding {
    const struct recorded_stack *stacks; /* roots first, callers before callees */
    size_t count;
    const uint8_t *rules; /* by stack */
    size_t rule_count;
    /* What becomes of the stack's leaf: a frame, or FRAME_DROPPED. */
    uint32_t (*fold_leaf)(void *context, uint8_t rule, uint32_t stack);
    void *context;
};

/* Numbers the folded stacks from `first_id` on and appends them to `added`; a root keeps its
 * number. Returns each stack's folded one. The caller frees both. */
uint32_t *stacks_fold(const struct folding *folding, uint32_t first_id, folded_stack_vec *added);
