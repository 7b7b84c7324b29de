/* Takes the heap library out of stacks. Its functions either pass a call on to the allocator, which
 * is the program's work, or do Scorch's own. The first kind lie in a section by themselves. */
#include "image/fde.h"
#include "image/symbols.h"
#include "track/stacks/sample_stack.h"

void own_work_recognise(struct tracked_module *module) {
    struct image_symbol start, stop;
    const struct image *image = module->module.image;
    if (image && image_find_export(image, "__start_scorch_forwarding", &start) &&
        image_find_export(image, "__stop_scorch_forwarding", &stop))
        module->forwarding = (struct range){.start = start.address, .end = stop.address};
}

static bool is_ours(const struct frame *frame) {
    return frame->module && module_is_scorchs(tracked(frame->module));
}

static bool passes_a_call_on(const struct frame *frame) {
    struct range forwarding = tracked(frame->module)->forwarding;
    uint64_t address;
    return frame_image(frame, &address) && address >= forwarding.start && address < forwarding.end;
}

/* A handler that interrupts the library is the program's all the same. Returns how many of the
 * frames are those of signals, or 0. */
static size_t count_handler_frames(const struct frame *frames, size_t count) {
    for (; count; count--) {
        const struct frame *frame = &frames[count - 1];
        uint64_t address;
        struct fde fde;
        if (frame_image(frame, &address) && fde_find(frame->module->image, address, &fde) &&
            fde.signal_frame)
            break;
    }
    return count;
}

void own_work_pass(const struct stack_context *context, struct sample_stack *stack) {
    size_t kept = 0;
    bool has_user_callee = false;
    for (size_t i = 0; context->has_own_work && i < stack->walk.count; i++) {
        const struct frame *frame = &stack->frames[i];
        if (!is_ours(frame)) {
            has_user_callee |= !frame->module || frame->module->kind != MODULE_KERNEL;
            stack->frames[kept++] = *frame;
        } else if (!has_user_callee || !passes_a_call_on(frame)) {
            kept = count_handler_frames(stack->frames, kept);
            stack->is_own_work |= !kept;
        }
    }
    if (context->has_own_work)
        stack->walk.count = kept ?: 1;
}
