/* The kernel's chains start at the interrupt, which comes after the instruction that a precise
 * event names. Where there is a copy of the stack, unwind/precise.c has seen to that already. */
#include "recording/format.h"
#include "track/stacks/sample_stack.h"
#include "unwind/code/direct_calls.h"
#include "unwind/precise.h"

/* The callers hold from the first frame in the instruction's function on. While the kernel's names
 * are not known, as in an import, all are the same. */
static bool adopt_in_kernel(const struct kernel_symbols *symbols, struct sample_stack *stack,
                            struct frame leaf) {
    const char *name = kernel_symbols_name(symbols, leaf.offset);
    struct frame *frames = stack->frames;
    for (size_t depth = 0; depth < stack->walk.count && frames[depth].module == leaf.module;
         depth++) {
        if (strcmp(name, kernel_symbols_name(symbols, frames[depth].offset)) != 0)
            continue;
        stack->walk.count -= depth;
        memmove(frames, frames + depth, stack->walk.count * sizeof *frames);
        return true;
    }
    return false;
}

void skid_pass(const struct stack_context *context, struct sample_stack *stack) {
    const struct perf_sample *sample = stack->sample;
    if (!sample->ip || (sample->has_user_fields && !sample->in_kernel))
        return;
    struct frame leaf =
        sample->in_kernel
            ? (struct frame){.module = &context->kernel->module->module, .offset = sample->ip}
            : frame_at(stack->space, sample->ip);
    if (leaf.module == stack->frames->module && leaf.offset == stack->frames->offset)
        return;
    uint64_t start, end;
    /* Without the code, nothing tells whether the two are in one function. */
    bool keeps_callers =
        sample->in_kernel ? adopt_in_kernel(context->kernel->symbols, stack, leaf)
                          : precise_adopt(leaf, stack->frames, STACK_DEPTH_LIMIT, &stack->walk) ||
                                !function_around(&leaf, &start, &end);
    stack->frames[0] = leaf;
    if (!keeps_callers)
        stack->walk = (struct walk){.count = 1, .end = STACK_MOVED_ON};
}
