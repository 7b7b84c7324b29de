#include "profile/fold.h"

#include "recording/stack_ids.h"

#define NOT_YET UINT32_MAX

uint32_t *stacks_fold(const struct folding *folding, uint32_t first_id, folded_stack_vec *added) {
    size_t count = folding->count;
    /* By rule and stack, since one caller can lead to callees with different rules. */
    AUTO_FREE uint32_t *known = memory_new(folding->rule_count * count, sizeof *known);
    for (size_t i = 0; i < folding->rule_count * count; i++)
        known[i] = i % count < STACK_END_COUNT ? (uint32_t)(i % count) : NOT_YET;
    AUTO(stack_ids_free) struct stack_ids ids = {.first_id = first_id};
    AUTO_VEC u32_vec pending = {0};
    uint32_t *folded = memory_new(count, sizeof *folded);
    for (uint32_t stack = 0; stack < count; stack++) {
        uint8_t rule = folding->rules[stack];
        uint32_t *by_stack = known + rule * count, at = stack;
        for (; by_stack[at] == NOT_YET; at = folding->stacks[at].parent)
            vec_push(&pending, at);
        uint32_t id = by_stack[at];
        while (pending.len) {
            at = pending.items[--pending.len];
            struct recorded_stack step = {.parent = id,
                                          .frame = folding->fold_leaf(folding->context, rule, at)};
            uint32_t next = first_id + (uint32_t)added->len;
            if (step.frame != FRAME_DROPPED &&
                (id = stack_ids_find_or_add(&ids, step.parent, step.frame, next)) == next)
                vec_push(added, step);
            by_stack[at] = id;
        }
        folded[stack] = id;
    }
    return folded;
}
