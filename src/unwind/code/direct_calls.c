#include "unwind/code/direct_calls.h"

#include "image/go_table.h"
#include "image/layout.h"

enum {
    CALL_OPCODE = 0xe8,
    CALL_SIZE = 5,
    FUNCTION_SIZE_LIMIT = 1 << 18,
};

bool function_around(const struct frame *frame, uint64_t *start, uint64_t *end) {
    uint64_t address;
    struct go_table table;
    struct go_function function;
    if (!frame_image(frame, &address))
        return false;
    if (!go_table_open(&table, frame->module->image) ||
        !go_table_function(&table, address, &function))
        return image_function_range(frame->module->image, address, start, end);
    *start = function.start;
    *end = function.end;
    return true;
}

static bool target_at(const struct image *image, uint64_t address, uint64_t *target) {
    struct cursor in = cursor_of(image_code_at(image, address));
    bool is_call = cursor_u8(&in) == CALL_OPCODE;
    *target = address + CALL_SIZE + (uint64_t)(int32_t)cursor_u32(&in);
    return is_call && !in.failed && !arch_has_link_register(image->arch);
}

bool direct_call_target(const struct frame *call, uint64_t *target) {
    uint64_t address;
    return frame_image(call, &address) &&
           target_at(call->module->image, address + 1 - CALL_SIZE, target);
}

bool directly_calls(const struct frame *call, const struct frame *callee) {
    uint64_t target, start, end;
    return call->module == callee->module && direct_call_target(call, &target) &&
           function_around(callee, &start, &end) && target == start;
}

bool called_function(const struct frame *call, struct frame *function) {
    uint64_t target;
    *function = (struct frame){.module = call->module, .into_function = 1};
    return direct_call_target(call, &target) &&
           segments_offset(&call->module->image->segments, target, &function->offset);
}

static struct frame frame_in_function(struct module *module, uint64_t start, uint64_t address) {
    struct frame frame = {.module = module, .into_function = (uint32_t)(address - start + 1)};
    segments_offset(&module->image->segments, address, &frame.offset);
    return frame;
}

/* Bytes that are no instruction could look like such a call only by matching 40 bits. */
bool find_direct_call(const struct frame *inside, const struct frame *callee, struct frame *call,
                      struct frame *last_call) {
    uint64_t start, end, callee_start, callee_end, target;
    if (inside->module != callee->module || !function_around(inside, &start, &end) ||
        !function_around(callee, &callee_start, &callee_end) || end - start > FUNCTION_SIZE_LIMIT)
        return false;
    const struct image *image = inside->module->image;
    struct span code = image_code_at(image, start);
    size_t count = 0;
    for (uint64_t at = 0; at < code.size && at < end - start; at++) {
        if (code.data[at] != CALL_OPCODE || !target_at(image, start + at, &target) ||
            target != callee_start)
            continue;
        *last_call = frame_in_function(inside->module, start, start + at + CALL_SIZE - 1);
        count++;
    }
    if (count)
        *call = count == 1 ? *last_call : frame_in_function(inside->module, start, start);
    return count;
}
