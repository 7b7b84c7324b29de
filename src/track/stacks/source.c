#include "recording/format.h"
#include "track/jit/jit_symbols.h"
#include "track/stacks/call_chain.h"
#include "unwind/lost_fp.h"
#include "unwind/precise.h"

enum {
    KERNEL_DEPTH_LIMIT = 1024,
    CODE_AHEAD = 128,
};

/* False if the kernel cut its own chain short: the user's frames would not be its callers then. */
static bool add_kernel_frames(const struct stack_context *context, struct sample_stack *stack) {
    struct module *kernel = &context->kernel->module->module;
    size_t limit = context->origin->chain_limit, count = 0;
    limit = limit && limit < KERNEL_DEPTH_LIMIT ? limit : KERNEL_DEPTH_LIMIT;
    for (struct cursor chain = cursor_of(stack->sample->callchain); chain.left && count < limit;) {
        uint64_t address = cursor_u64(&chain);
        if (address == (uint64_t)PERF_CONTEXT_USER || address == CONTEXT_USER_DEFERRED)
            break;
        if (address >= (uint64_t)PERF_CONTEXT_MAX || !address)
            continue;
        /* All but the first are return addresses. One byte less is within the call. */
        stack->frames[count] = (struct frame){.module = kernel, .offset = address - (count > 0)};
        count++;
    }
    if (!count)
        stack->frames[count++] = (struct frame){.module = kernel, .offset = stack->sample->ip};
    stack->walk.count = count;
    return count < limit;
}

/* In an exit or an exec, the kernel gives up a process's memory some time before it says so. */
static bool is_giving_up_memory(const struct stack_context *context,
                                const struct sample_stack *stack) {
    for (size_t i = 0; i < stack->walk.count; i++) {
        const char *name = kernel_symbols_name(context->kernel->symbols, stack->frames[i].offset);
        if (strcmp(name, "do_exit") == 0 || strcmp(name, "begin_new_exec") == 0 ||
            strcmp(name, "flush_old_exec") == 0)
            return true;
    }
    return false;
}

/* A sample in the kernel without user registers is of a kernel thread, or of a process that has
 * given up its memory; or an NMI came while the kernel was saving or restoring the registers. */
static void end_without_registers(const struct stack_context *context, struct sample_stack *stack) {
    const struct perf_sample *sample = stack->sample;
    uint64_t user_pc = call_chain_user_side(sample).pc;
    bool has_user_side = !sample->in_kernel ||
                         (sample->has_user_chain
                              ? user_pc
                              : stack->space->mappings.len && !is_giving_up_memory(context, stack));
    if (!sample->in_kernel)
        stack->frames[stack->walk.count++] = frame_at(stack->space, sample->ip ?: user_pc);
    stack->walk.end = has_user_side ? STACK_NOT_CAPTURED : STACK_WHOLE;
}

bool stack_source_capture(const struct stack_context *context, const struct perf_sample *sample,
                          struct capture *capture) {
    *capture = (struct capture){
        .stack = sample->stack,
        .stack_filled = sample->stack_filled,
        .in_kernel = sample->in_kernel,
        .chain = call_chain_user_side(sample).callers,
    };
    if (sample->register_abi == PERF_SAMPLE_REGS_ABI_NONE ||
        !capture_set_registers(capture, context->kernel_arch,
                               sample->register_abi == PERF_SAMPLE_REGS_ABI_32,
                               sample->register_mask, sample->registers))
        return false;
    capture_assume_vector_length(capture, context->origin->vector_bytes);
    return true;
}

/* No file holds what a JIT made. Empty for other code, and if the process cannot be read. */
static struct span read_generated_code(const struct origin *origin,
                                       const struct sample_stack *stack,
                                       const struct capture *capture, uint8_t code[CODE_AHEAD]) {
    const struct mapping *mapping = address_space_find(stack->space, capture->pc);
    if (!mapping || mapping->module->kind != MODULE_ANONYMOUS || capture->arch->id != ARCH_X86_64 ||
        !origin->operations->read_memory)
        return (struct span){0};
    return (struct span){
        code, origin->operations->read_memory(stack->sample->tid, capture->pc, code, CODE_AHEAD)};
}

static const struct mapping *find_generated_code(void *context, uint64_t address) {
    const struct sample_stack *stack = context;
    return jit_symbols_code(stack->jit, address, stack->sample->time);
}

static void unwind_user_side(const struct stack_context *context, struct sample_stack *stack,
                             struct capture taken) {
    const struct perf_sample *sample = stack->sample;
    struct capture *capture = &taken;
    uint8_t code[CODE_AHEAD];
    const struct unwind_hook hook = {.step = runtimes_step, .context = stack};
    capture->hook = stack->runtimes ? &hook : NULL;
    const struct code_finder finder = {.find = find_generated_code, .context = stack};
    capture->code_finder = stack->jit ? &finder : NULL;
    capture->code = read_generated_code(context->origin, stack, capture, code);
    /* Without its fix-up, a precise event gives the instruction after the one that it means, which
     * fits the registers of the event but not those of the interrupt. */
    uint64_t interrupt = call_chain_user_side(sample).pc;
    if (!sample->in_kernel && sample->ip &&
        (sample->is_precise || (interrupt && interrupt != sample->ip))) {
        capture->pc = sample->ip;
        stack->walk = unwind_precise(capture, interrupt, stack->space, stack->rules, stack->frames,
                                     STACK_DEPTH_LIMIT);
        return;
    }
    size_t kernel_frames = stack->walk.count;
    bool has_only_sp_and_pc =
        __builtin_popcountll(capture->known & ~(UINT64_C(1) << AARCH64_VG_SLOT)) == 2;
    stack->walk = (has_only_sp_and_pc ? unwind_without_fp : unwind)(
        capture, stack->space, stack->rules, stack->frames + kernel_frames,
        STACK_DEPTH_LIMIT - kernel_frames);
    stack->walk.count += kernel_frames;
}

void stack_source_walk(const struct stack_context *context, struct sample_stack *stack) {
    const struct perf_sample *sample = stack->sample;
    struct capture capture;
    stack->walk = (struct walk){.end = STACK_TOO_DEEP};
    if (sample->in_kernel && !add_kernel_frames(context, stack))
        return;
    if (!sample->has_user_fields)
        call_chain_walk(stack, context->origin->chain_limit);
    else if (!stack_source_capture(context, sample, &capture))
        end_without_registers(context, stack);
    else if (stack->is_of_old_program ||
             (!sample->stack.size && is_giving_up_memory(context, stack)))
        stack->walk.end = STACK_WHOLE;
    else
        unwind_user_side(context, stack, capture);
}
