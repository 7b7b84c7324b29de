#include "runtimes/hotspot/frames.h"

#include "runtimes/hotspot/code_cache.h"
#include "runtimes/hotspot/emulator.h"
#include "runtimes/hotspot/methods.h"

/* An interpreted frame, in bytes below the frame pointer. The method's entry fills it in this
 * order.
 */
enum {
    CALLER_SP_SLOT =
        8, /* from before an adapter or this method made room for arguments and locals */
    METHOD_SLOT = 24,
    BYTECODE_SLOT = 64, /* a pointer, as of the last call; r13 has the present one */
};

/* Numbers of instructions. */
enum {
    /* No prologue, epilogue or saving of registers goes so long without moving the stack pointer.
     */
    LONGER_THAN_PROLOGUE = 80,
    METHOD_BUDGET = 500,
    INTERPRETER_BUDGET = 200,
    STUB_BUDGET = 20000, /* ciphers and digests are unrolled */
};

/* One step, out of one frame. */
struct step {
    struct jvm *jvm;
    struct walker *walker;
    struct hook_frames *frames;
    struct blob *blob;
    bool is_estimate;
    bool met_unknown_code; /* where it looked for the caller */
    struct emulator *emulator;
};

/* The registers after a return. */
struct caller {
    uint64_t pc, sp, fp;
};

static bool add_frame(struct step *step, struct frame frame) {
    if (step->frames->len == step->frames->room)
        return walker_stop(step->walker, STACK_TOO_DEEP);
    frame.sp = step->walker->sp;
    step->frames->items[step->frames->len++] = frame;
    return true;
}

static bool follows_call(const struct blob *blob, uint64_t address) {
    static const uint8_t sizes[] = {5, 3, 2, 6, 4, 7};
    uint64_t offset = address - blob->code_start;
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        struct cursor in = cursor_at(buffer_span(&blob->code), offset - sizes[i]);
        struct instruction call;
        instruction_decode(SET_X86_64, cursor_take(&in, sizes[i]), &call);
        if (call.size == sizes[i] && (call.flow == FLOW_CALL || call.flow == FLOW_INDIRECT_CALL))
            return true;
    }
    return false;
}

static bool is_deopt_handler(const struct blob *blob, uint64_t address) {
    return address == blob->deopt_handlers[0] || address == blob->deopt_handlers[1];
}

/* The interpreter pushes its return addresses, and so does the handler of a safepoint. */
static bool can_return_to(const struct blob *blob, uint64_t address) {
    return blob->kind == BLOB_INTERPRETER || blob_point_at(blob, address) ||
           is_deopt_handler(blob, address) || follows_call(blob, address);
}

static bool is_return_address(struct step *step, uint64_t address) {
    if (address == step->jvm->call_stub_return)
        return true;
    /* Only a stub is ever called by native code. */
    if (!code_cache_holds(step->jvm, address))
        return step->blob->kind == BLOB_STUB &&
               (walker_site_of(step->walker, address) == SITE_INDIRECT_CALL ||
                walker_site_of(step->walker, address) == SITE_DIRECT_CALL);
    const struct blob *blob = code_cache_find(step->jvm, address);
    step->met_unknown_code |= !blob;
    return blob && (can_return_to(blob, address) || blob->kind == BLOB_THAWER);
}

/* For a caller that follows from the tables. The next step checks it. */
static bool return_to(struct step *step, struct caller caller) {
    if (!code_cache_holds(step->jvm, caller.pc) || caller.sp <= step->walker->sp)
        return walker_stop(step->walker, STACK_IN_FLUX);
    return walker_return_with_fp(step->walker, caller.pc, caller.sp, caller.fp);
}

/* For one that follows from the instructions. An adapter leaves its caller's frame extended, so
 * that `sp` can be below the present one; such a caller is found by its frame pointer. */
static bool try_return_to(struct step *step, struct caller caller) {
    struct walker *walker = step->walker;
    if (!caller.sp || !is_return_address(step, caller.pc))
        return walker_stop(walker, STACK_IN_FLUX);
    return walker_return_with_fp(walker, caller.pc, caller.sp > walker->sp ? caller.sp : walker->sp,
                                 caller.fp);
}

/* A complete frame ends with the caller's rbp and the return address. */
static bool leave_by_size(struct step *step) {
    struct caller caller = {.sp = step->walker->sp + step->blob->frame_size};
    return walker_read(step->walker, caller.sp - 8, &caller.pc) &&
           walker_read(step->walker, caller.sp - 16, &caller.fp) && return_to(step, caller);
}

static void start_emulator(struct step *step, unsigned budget) {
    emulator_start(step->emulator, step->walker, buffer_span(&step->blob->code),
                   step->blob->code_start, budget);
}

/* If the next instruction returns, or jumps to what will return in its place. */
static struct caller caller_on_top(const struct emulator *emulator) {
    const uint64_t *registers = emulator->machine.registers;
    return (struct caller){.pc = emulator_load(emulator, registers[RSP]),
                           .sp = registers[RSP] + 8,
                           .fp = registers[RBP]};
}

static struct caller caller_above(const struct emulator *emulator, uint64_t frame_size) {
    uint64_t sp = emulator->machine.registers[RSP] + frame_size;
    return (struct caller){
        .pc = emulator_load(emulator, sp - 8), .sp = sp, .fp = emulator_load(emulator, sp - 16)};
}

static bool is_leaving(const struct emulator *emulator) {
    return emulator->next.flow == FLOW_LEAVE || emulator->next.flow == FLOW_INDIRECT_JUMP ||
           emulator_jumps_out(emulator);
}

/* If the next instruction returns by a jump through a register; otherwise its pc is 0. On the way
 * to a caller's handler of an exception, the handler is in rbx and the return address in rdx. */
static struct caller caller_in_register(const struct emulator *emulator) {
    const uint64_t *registers = emulator->machine.registers;
    unsigned number = emulator_jump_register(emulator);
    return (struct caller){.pc = number == X86_REGISTERS ? 0
                                                         : registers[number == RBX ? RDX : number],
                           .sp = registers[RSP],
                           .fp = registers[RBP]};
}

/* If the next instruction of a stub is a jump that leaves it for good; otherwise its pc is 0. */
static struct caller caller_of_jump(struct step *step) {
    const struct emulator *emulator = step->emulator;
    struct caller caller = caller_in_register(emulator);
    if (step->blob->kind != BLOB_ADAPTER && is_return_address(step, caller.pc))
        return caller;
    caller = caller_on_top(emulator);
    /* A stub with a frame hands an exception to another stub without taking that frame down. */
    if ((emulator_jumps_out(emulator) && step->blob->frame_size) ||
        !is_return_address(step, caller.pc))
        return (struct caller){0};
    /* On the way into the interpreter, the arguments lie between a caller and its address. */
    if (step->blob->kind == BLOB_ADAPTER && emulator->next.flow == FLOW_INDIRECT_JUMP) {
        const struct blob *outer = code_cache_find(step->jvm, caller.pc);
        if (outer && outer->kind == BLOB_METHOD)
            caller.sp = emulator->machine.registers[R13];
    }
    return caller;
}

/* A return is better evidence than a jump, which may be within the stub's family. */
static bool leave_stub_by_instructions(struct step *step) {
    struct emulator *emulator = step->emulator;
    struct walker *walker = step->walker;
    struct caller after_jump = {0};
    for (start_emulator(step, STUB_BUDGET); emulator_advance(emulator);) {
        if (emulator->next.is_return && try_return_to(step, caller_on_top(emulator))) {
            /* The interpreter keeps its place in r13 across a stub. */
            walker->registers[R13] = emulator->machine.registers[R13];
            walker->known |= 1U << R13;
            return true;
        }
        if (!after_jump.pc && !emulator->next.is_return && is_leaving(emulator))
            after_jump = caller_of_jump(step);
    }
    if (!after_jump.pc && walker->arrival != ARRIVAL_INTERRUPT && step->blob->frame_size)
        return leave_by_size(step);
    return try_return_to(step, after_jump);
}

/* While such a stub makes its first call, the compiled frame above it is still there. Later the
 * frames there are being filled in, and still hold old words. */
static bool leave_rebuilder(struct step *step) {
    struct walker *walker = step->walker;
    uint64_t pc;
    if (walker->arrival == ARRIVAL_INTERRUPT || !step->blob->frame_size ||
        !walker_read(walker, walker->sp + step->blob->frame_size - 8, &pc))
        return walker_stop(walker, STACK_IN_FLUX);
    const struct blob *outer = code_cache_find(step->jvm, pc);
    return outer && outer->kind == BLOB_METHOD ? leave_by_size(step)
                                               : walker_stop(walker, STACK_IN_FLUX);
}

static bool step_stub(struct step *step) {
    return add_frame(step, step->blob->stub_frame) &&
           (step->blob->kind == BLOB_REBUILDER ? leave_rebuilder(step)
                                               : leave_stub_by_instructions(step));
}

static bool add_compiled_frames(struct step *step, struct scope_point *point) {
    const uint32_t *places;
    size_t count = blob_places(step->jvm, step->blob, point ?: &step->blob->whole, &places);
    struct module *module = &step->jvm->runtime->functions->module;
    for (size_t i = 0; i < count; i++)
        if (!add_frame(step, (struct frame){.module = module, .offset = places[i]}))
            return false;
    return count || walker_stop(step->walker, STACK_CODE_GONE);
}

/* The frame is complete at a call that the JVM can stop at, and at a switch. */
static bool needs_complete_frame(const struct step *step) {
    const struct emulator *emulator = step->emulator;
    const struct instruction *next = &emulator->next;
    if (next->flow == FLOW_CALL || next->flow == FLOW_INDIRECT_CALL)
        return blob_point_at(step->blob, emulator->machine.pc + next->size);
    return next->flow == FLOW_INDIRECT_JUMP;
}

/* In a prologue or an epilogue, around a call that the JVM does not stop at, or just anywhere. */
static bool leave_method_by_instructions(struct step *step) {
    struct emulator *emulator = step->emulator;
    uint64_t frame_size = step->blob->frame_size;
    /* Long code that leaves the stack alone is the body, or else an intrinsic that has pushed
     * something, as that of String.compareTo does. So it counts only if nothing better comes. */
    struct caller of_body = {0};
    for (start_emulator(step, METHOD_BUDGET); emulator_advance(emulator);) {
        if (frame_size && needs_complete_frame(step))
            return try_return_to(step, caller_above(emulator, frame_size));
        if (is_leaving(emulator) && try_return_to(step, caller_on_top(emulator)))
            return true;
        if (frame_size &&
            (emulator->machine.steady == LONGER_THAN_PROLOGUE || emulator_loops(emulator)))
            of_body = caller_above(emulator, frame_size);
    }
    if (of_body.pc)
        return try_return_to(step, of_body);
    /* The call of an exception's handler does not return. */
    return step->walker->arrival != ARRIVAL_INTERRUPT && frame_size
               ? leave_by_size(step)
               : walker_stop(step->walker, STACK_IN_FLUX);
}

/* Such a stub has been called by the method, or pushes an address in it as if it had. */
static bool leave_stub_of_method(struct step *step) {
    struct emulator *emulator = step->emulator;
    const struct blob *blob = step->blob;
    for (start_emulator(step, METHOD_BUDGET); emulator_advance(emulator);) {
        struct caller caller = caller_on_top(emulator);
        if (is_leaving(emulator) && caller.pc - blob->code_start < blob->code.len)
            return try_return_to(step, caller);
    }
    return add_compiled_frames(step, NULL) && walker_stop(step->walker, STACK_IN_FLUX);
}

/* The first point that the code comes to. The next by address is often in an unrelated slow path,
 * as after a loop or before a return. NULL stands for the method itself. */
static struct scope_point *find_point_ahead(struct step *step) {
    struct emulator *emulator = step->emulator;
    for (start_emulator(step, METHOD_BUDGET); emulator_advance(emulator);) {
        struct scope_point *point = blob_point_at(step->blob, emulator->machine.pc);
        if (point || emulator->next.flow == FLOW_LEAVE)
            return point;
    }
    return blob_point_after(step->blob, step->walker->pc);
}

static struct scope_point *estimate_point(struct step *step) {
    bool is_new;
    struct map_entry *entry = map_insert(&step->blob->studied, step->walker->pc, &is_new);
    if (is_new) {
        entry->pointer = find_point_ahead(step);
        step->jvm->kept_bytes += 2 * sizeof *entry;
    }
    return entry->pointer;
}

static bool step_compiled(struct step *step) {
    struct walker *walker = step->walker;
    struct blob *blob = step->blob;
    uint64_t pc = walker->pc;
    bool has_returned = walker->arrival != ARRIVAL_INTERRUPT;
    if (!has_returned && blob->points.len && pc >= blob->stubs_start)
        return leave_stub_of_method(step);
    if (has_returned && is_deopt_handler(blob, pc) &&
        !walker_read(walker, walker->sp + blob->original_pc_offset, &pc))
        return false;
    struct scope_point *point = has_returned ? blob_point_at(blob, pc) : NULL;
    if (point)
        return add_compiled_frames(step, point) && leave_by_size(step);
    if (pc != walker->pc) /* a native method that is deoptimised, or a wrong word */
        return walker_stop(walker, STACK_IN_FLUX);
    bool is_described = step->jvm->layout.describes_all_instructions || !blob->points.len;
    point = is_described ? blob_point_after(blob, pc) : estimate_point(step);
    step->is_estimate = !is_described;
    return add_compiled_frames(step, point) && leave_method_by_instructions(step);
}

static bool add_interpreted_frame(struct step *step, uint64_t address) {
    struct method *method = methods_find(step->jvm, address);
    return method ? add_frame(step, method_frame(step->jvm, method, NO_BYTECODE))
                  : walker_stop(step->walker, STACK_CODE_GONE);
}

static bool leave_interpreted(struct step *step, uint64_t fp, uint64_t caller_sp) {
    struct caller caller = {.sp = caller_sp};
    return walker_read(step->walker, fp + 8, &caller.pc) &&
           walker_read(step->walker, fp, &caller.fp) && return_to(step, caller);
}

/* The method's entry has set rbp, and is pushing the rest. */
static bool step_unfinished(struct step *step, uint64_t fp) {
    struct walker *walker = step->walker;
    uint64_t filled = fp - walker->sp, method, caller_sp;
    return (filled >= METHOD_SLOT ? walker_read(walker, fp - METHOD_SLOT, &method)
                                  : walker_register(walker, RBX, &method)) &&
           (filled >= CALLER_SP_SLOT ? walker_read(walker, fp - CALLER_SP_SLOT, &caller_sp)
                                     : walker_register(walker, R13, &caller_sp)) &&
           add_interpreted_frame(step, method) && leave_interpreted(step, fp, caller_sp);
}

static bool step_framed(struct step *step) {
    struct walker *walker = step->walker;
    uint64_t fp, address, saved, present, caller_sp;
    if (!walker_register(walker, RBP, &fp))
        return false;
    if (fp < walker->sp || fp % 8)
        return walker_stop(walker, STACK_IN_FLUX);
    if (walker->arrival == ARRIVAL_INTERRUPT && fp - walker->sp < BYTECODE_SLOT)
        return step_unfinished(step, fp);
    if (!walker_read(walker, fp - METHOD_SLOT, &address) ||
        !walker_read(walker, fp - BYTECODE_SLOT, &saved) ||
        !walker_read(walker, fp - CALLER_SP_SLOT, &caller_sp))
        return false;
    /* That the frame points into the bytecodes of its method shows that both are what they seem. */
    struct method *method = methods_find(step->jvm, address);
    if (!method || (method->size ? saved - method->bytecodes >= method->size
                                 : saved && saved != method->bytecodes))
        return walker_stop(walker, STACK_CODE_GONE);
    if (!walker_register(walker, R13, &present) || present - method->bytecodes >= method->size)
        present = saved;
    return add_frame(step, method_frame(step->jvm, method, present - method->bytecodes)) &&
           leave_interpreted(step, fp, caller_sp);
}

static bool sets_fp(const struct instruction *instruction) {
    for (size_t i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].number == RBP && instruction->effects[i].kind != EFFECT_STORE)
            return true;
    return false;
}

/* At the start and at the end of a call rbp is the caller's, and would pass over any compiled
 * frames. What comes next tells: the making of a frame, a return, or the use of a frame. */
static bool step_interpreter(struct step *step) {
    struct emulator *emulator = step->emulator;
    const uint64_t *registers = emulator->machine.registers;
    uint64_t pc = step->walker->pc;
    if (map_find(&step->blob->studied, pc))
        return step_framed(step);
    for (start_emulator(step, INTERPRETER_BUDGET); emulator_advance(emulator);) {
        if (instruction_sets_from(&emulator->next, RBP, RSP)) {
            struct caller caller = caller_above(emulator, 16);
            caller.sp = registers[R13];
            return add_interpreted_frame(step, registers[RBX]) && try_return_to(step, caller);
        }
        if (caller_in_register(emulator).pc)
            return add_frame(step, step->blob->stub_frame) &&
                   try_return_to(step, caller_in_register(emulator));
        /* To a handler in the method itself, whose address a call has yet to find. */
        if (emulator_jump_register(emulator) != X86_REGISTERS)
            return step_framed(step);
        if (sets_fp(&emulator->next) || emulator->next.flow == FLOW_INDIRECT_JUMP)
            break;
    }
    map_insert(&step->blob->studied, pc, NULL);
    return step_framed(step);
}

/* Native code calls Java through this stub, which has an ordinary frame. */
static bool leave_call_stub(struct walker *walker) {
    uint64_t fp, pc, outer_fp;
    if (!walker_register(walker, RBP, &fp) || !walker_read(walker, fp, &outer_fp) ||
        !walker_read(walker, fp + 8, &pc))
        return false;
    return fp >= walker->sp ? walker_return_with_fp(walker, pc, fp + 16, outer_fp)
                            : walker_stop(walker, STACK_IN_FLUX);
}

static bool take_step(struct step *step) {
    struct walker *walker = step->walker;
    bool has_returned = walker->arrival != ARRIVAL_INTERRUPT;
    if (has_returned && walker->pc == step->jvm->call_stub_return)
        return leave_call_stub(walker);
    step->blob = code_cache_find(step->jvm, walker->pc);
    if (!step->blob)
        return walker_stop(walker, STACK_CODE_GONE);
    /* A virtual thread returns into a stub when its outer frames are still in the heap. */
    if (has_returned && !can_return_to(step->blob, walker->pc))
        return walker_stop(walker,
                           step->blob->kind == BLOB_THAWER ? STACK_ELSEWHERE : STACK_CODE_GONE);
    switch (step->blob->kind) {
    case BLOB_INTERPRETER:
        return step_interpreter(step);
    case BLOB_METHOD:
        return step_compiled(step);
    default:
        return step_stub(step);
    }
}

enum hook_result frames_step(struct jvm *jvm, struct walker *walker, struct hook_frames *frames,
                             bool *is_estimate) {
    struct emulator emulator; /* not zeroed: it is large, and most steps need none */
    struct step step = {.jvm = jvm, .walker = walker, .frames = frames, .emulator = &emulator};
    code_cache_tidy(jvm);
    bool has_stepped = take_step(&step);
    *is_estimate = step.is_estimate;
    if (has_stepped)
        return HOOK_STEPPED;
    if (step.met_unknown_code && walker->end == STACK_IN_FLUX)
        walker->end = STACK_CODE_GONE;
    if (!frames->len && walker->end != STACK_ELSEWHERE)
        add_frame(&step, runtime_frame(jvm->runtime,
                                       (struct runtime_place){.name = "[unread Java code]"}));
    return HOOK_STOPPED;
}
