#include "probes/heap/stacks.h"

static uint32_t add_placed(struct heap_stacks *stacks, uint32_t caller, struct frame frame) {
    uint32_t stack = writer_stack(stacks->pipeline->modules->writer, caller,
                                  stack_pipeline_intern(stacks->pipeline, frame));
    if (!stacks->is_in_parts)
        return stack;
    if (stacks->frames.len <= stack)
        vec_resize(&stacks->frames, stack + 1);
    stacks->frames.items[stack] =
        (struct heap_frame){.offset = frame.offset, .caller = caller, .module = frame.module->id};
    return stack;
}

uint32_t heap_stacks_add(struct heap_stacks *stacks, uint32_t caller, struct frame frame,
                         uint64_t time) {
    return add_placed(stacks, caller, stack_pipeline_place(stacks->pipeline, frame, time));
}

/* Puts the registers where the kernel's samples have them. */
static void set_registers(struct perf_sample *sample, const struct arch *arch,
                          const struct heap_registers *registers, uint64_t values[3]) {
    size_t count = 0;
    for (unsigned number = 0; number < ARCH_MAX_REGISTERS; number++) {
        int dwarf = arch->from_perf[number] - 1;
        if (dwarf != arch->pc && dwarf != arch->sp && dwarf != arch->fp)
            continue;
        sample->register_mask |= UINT64_C(1) << number;
        values[count++] = dwarf == arch->pc   ? registers->pc
                          : dwarf == arch->sp ? registers->sp
                                              : registers->fp;
    }
    sample->has_user_fields = true;
    sample->register_abi = PERF_SAMPLE_REGS_ABI_64;
    sample->registers = (struct span){(const uint8_t *)values, count * sizeof *values};
}

bool heap_stacks_unwind(struct heap_stacks *stacks, struct process *process,
                        const struct heap_record *record, struct span payload, uint32_t *stack) {
    struct heap_registers registers;
    if (payload.size < sizeof registers)
        return false;
    memcpy(&registers, payload.data, sizeof registers);
    struct perf_sample sample = {
        .ip = registers.pc,
        .time = record->time,
        .pid = process->pid,
        .tid = map_find(&process->threads, record->tid) ? record->tid : process->pid,
        .stack = {payload.data + sizeof registers, payload.size - sizeof registers},
        .stack_filled = true,
    };
    uint64_t values[3];
    set_registers(&sample, stacks->pipeline->context.kernel_arch, &registers, values);
    struct sample_stack walked = stack_pipeline_frames(stacks->pipeline, process, &sample);
    *stack = walked.walk.end;
    if (walked.walk.end == STACK_TOO_DEEP && registers.goes_on != STACK_TOO_DEEP)
        *stack = registers.goes_on ? STACK_ELSEWHERE : STACK_BAD_TABLES;
    for (size_t left = walked.walk.count; left--;)
        *stack = heap_stacks_add(stacks, *stack, walked.frames[left], record->time);
    return true;
}

struct stack_carry stack_carry_begin(struct heap_stacks *stacks) {
    struct stack_carry carry = {.stacks = stacks, .old_frames = stacks->frames};
    stacks->frames = (heap_frame_vec){0};
    vec_resize(&carry.new_ids, carry.old_frames.len);
    vec_for_each (module, &stacks->pipeline->modules->all)
        map_insert(&carry.modules, (*module)->module.id, NULL)->pointer = *module;
    return carry;
}

/* It recurses no deeper than STACK_DEPTH_LIMIT. */
void stack_carry(struct stack_carry *carry, uint32_t *stack) {
    if (*stack < STACK_END_COUNT)
        return;
    uint32_t *new_id = &carry->new_ids.items[*stack];
    if (!*new_id) {
        struct heap_frame frame = carry->old_frames.items[*stack];
        stack_carry(carry, &frame.caller);
        struct tracked_module *module =
            map_pointer(&carry->modules, frame.module) ?: carry->stacks->pipeline->unknown;
        *new_id = add_placed(carry->stacks, frame.caller,
                             (struct frame){.module = &module->module, .offset = frame.offset});
    }
    *stack = *new_id;
}

void stack_carry_end(struct stack_carry *carry) {
    vec_free(&carry->old_frames);
    vec_free(&carry->new_ids);
    map_free(&carry->modules);
}
