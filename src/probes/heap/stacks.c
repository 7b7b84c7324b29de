#include "probes/heap/stacks.h"

uint32_t heap_stacks_add(struct heap_stacks *stacks, uint32_t caller, struct tracked_module *module,
                         uint64_t offset) {
    struct writer *writer = stacks->modules->writer;
    module = module ?: stacks->unknown;
    uint32_t frame = writer_frame(writer, modules_record(stacks->modules, module), offset, 0, NULL);
    uint32_t stack = writer_stack(writer, caller, frame);
    if (!stacks->is_in_parts)
        return stack;
    if (stacks->frames.len <= stack)
        vec_resize(&stacks->frames, stack + 1);
    stacks->frames.items[stack] =
        (struct heap_frame){.offset = offset, .caller = caller, .module = module->module.id};
    return stack;
}

struct stack_carry stack_carry_begin(struct heap_stacks *stacks) {
    struct stack_carry carry = {.stacks = stacks, .old_frames = stacks->frames};
    stacks->frames = (heap_frame_vec){0};
    vec_resize(&carry.new_ids, carry.old_frames.len);
    vec_for_each (module, &stacks->modules->all)
        map_insert(&carry.modules, (*module)->module.id, NULL)->pointer = *module;
    return carry;
}

/* It recurses no deeper than HEAP_DEPTH_LIMIT. */
void stack_carry(struct stack_carry *carry, uint32_t *stack) {
    if (*stack < STACK_END_COUNT)
        return;
    uint32_t *new_id = &carry->new_ids.items[*stack];
    if (!*new_id) {
        struct heap_frame frame = carry->old_frames.items[*stack];
        stack_carry(carry, &frame.caller);
        *new_id = heap_stacks_add(carry->stacks, frame.caller,
                                  map_pointer(&carry->modules, frame.module), frame.offset);
    }
    *stack = *new_id;
}

void stack_carry_end(struct stack_carry *carry) {
    vec_free(&carry->old_frames);
    vec_free(&carry->new_ids);
    map_free(&carry->modules);
}
