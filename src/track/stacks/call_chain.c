#include "track/stacks/call_chain.h"

#include "recording/format.h"

struct user_chain call_chain_user_side(const struct perf_sample *sample) {
    struct cursor chain = cursor_of(sample->callchain);
    while (chain.left) {
        uint64_t marker = cursor_u64(&chain);
        if (marker == CONTEXT_USER_DEFERRED)
            return (struct user_chain){.is_deferred = true};
        if (marker == (uint64_t)PERF_CONTEXT_USER)
            break;
    }
    uint64_t pc = cursor_u64(&chain);
    return (struct user_chain){.pc = pc, .callers = {chain.at, chain.left}};
}

static bool is_root(const struct sample_stack *stack, uint64_t address) {
    const struct module *module = stack->frames[stack->walk.count - 1].module;
    if (!module || !module->image)
        return false;
    const struct arch *arch = image_arch(module->image);
    struct capture capture = {
        .arch = arch, .pc = address, .known = UINT64_C(1) << arch->pc | UINT64_C(1) << arch->sp};
    capture.registers[arch->pc] = address;
    struct frame again;
    return unwind(&capture, stack->space, stack->rules, &again, 1).end == STACK_WHOLE;
}

void call_chain_walk(struct sample_stack *stack, size_t chain_limit) {
    const struct perf_sample *sample = stack->sample;
    struct user_chain user = call_chain_user_side(sample);
    struct walk *walk = &stack->walk;
    uint64_t address = user.pc ?: sample->ip;
    /* A kernel thread has no user side. During an exec, it is that of a program that is gone. */
    if (sample->in_kernel && (!user.pc || !address_space_find(stack->space, address))) {
        walk->end = user.pc                   ? STACK_NO_MAPPING
                    : !sample->has_user_chain ? STACK_NOT_ASKED
                    : user.is_deferred        ? STACK_NOT_CAPTURED
                                              : STACK_WHOLE;
        return;
    }
    stack->frames[walk->count++] = frame_at(stack->space, address);
    for (struct cursor in = cursor_of(user.callers); in.left && walk->count < STACK_DEPTH_LIMIT;) {
        uint64_t call = cursor_u64(&in) - 1;
        struct frame frame = frame_at(stack->space, call);
        /* Where the frame pointer was an ordinary register, the kernel went on through garbage. */
        if (!frame.module)
            break;
        stack->frames[walk->count++] = frame;
        address = call;
    }
    walk->end = is_root(stack, address)      ? STACK_WHOLE
                : !sample->has_user_chain    ? STACK_NOT_ASKED
                : walk->count >= chain_limit ? STACK_TOO_DEEP
                                             : STACK_FRAME_POINTERS;
}
