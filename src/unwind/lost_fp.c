#include "unwind/lost_fp.h"

#include "image/layout.h"
#include "unwind/code/frame_model.h"

enum {
    PROLOGUE_INSTRUCTIONS = 64
};

/* How far the frame pointer lies above the stack pointer once the function has built its frame. */
static bool frame_depth(const struct frame *frame, const struct arch *arch, uint64_t *depth) {
    uint64_t address;
    const struct image *image = frame_image(frame, &address);
    if (!image || !frame->into_function)
        return false;
    struct span code = image_code_at(image, address - (frame->into_function - 1));
    code.size = code.size < frame->into_function ? code.size : frame->into_function - 1;
    struct frame_model model;
    frame_model_start(&model, arch);
    for (size_t i = 0; i < PROLOGUE_INSTRUCTIONS && code.size; i++) {
        struct instruction next;
        instruction_decode(SET_X86_64, code, &next);
        bool has_fp = model.registers[arch->fp].base == arch->sp;
        if (next.flow != FLOW_NEXT && (has_fp || !next.conditional))
            break;
        frame_model_apply(&model, &next);
        code = (struct span){code.data + next.size, code.size - next.size};
    }
    struct value fp = model.registers[arch->fp], sp = model.registers[arch->sp];
    *depth = (uint64_t)((int64_t)fp.offset - sp.offset);
    return fp.kind == VALUE_RELATIVE && sp.kind == VALUE_RELATIVE && fp.base == arch->sp &&
           sp.base == arch->sp;
}

/* How much of the stack lies below a frame that has called another: up to its return address. */
static bool room_of_callees(const struct capture *capture, const struct address_space *space,
                            const struct frame *frame, uint64_t *room) {
    for (struct cursor in = cursor_of(capture->stack); in.left >= sizeof(uint64_t);) {
        uint64_t address = cursor_u64(&in) - 1;
        const struct mapping *mapping = address_space_find(space, address);
        *room = capture->stack.size - in.left;
        if (mapping && mapping->module == frame->module &&
            address - mapping->start + mapping->offset == frame->offset)
            return true;
    }
    return false;
}

struct walk unwind_without_fp(const struct capture *capture, const struct address_space *space,
                              struct rule_cache *cache, struct frame *frames, size_t cap) {
    const struct arch *arch = capture->arch;
    struct walk walk = unwind(capture, space, cache, frames, cap);
    if (walk.end != STACK_NO_TABLES)
        return walk;
    const struct frame *last = &frames[walk.count - 1];
    uint64_t depth, room = 0;
    if (arch->id == ARCH_X86_64 && frame_depth(last, arch, &depth) &&
        (walk.count == 1 || room_of_callees(capture, space, last, &room))) {
        struct capture fuller = *capture;
        fuller.registers[arch->fp] = capture->registers[arch->sp] + room + depth;
        fuller.known |= UINT64_C(1) << arch->fp;
        walk = unwind(&fuller, space, cache, frames, cap);
        if (walk.end == STACK_WHOLE)
            return walk;
        walk = unwind(capture, space, cache, frames, cap);
    }
    walk.end = STACK_NO_REGISTERS;
    return walk;
}
