#include "recording/raw_stack.h"

void raw_stack_encode(const struct raw_stack *raw, struct buffer *out) {
    const struct capture *capture = &raw->capture;
    const uint64_t numbers[] = {
        raw->sample.time,      raw->sample.cpu,    raw->sample.event, capture->arch->elf_machine,
        capture->stack_filled, capture->in_kernel, capture->pc,       capture->known,
    };
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        buffer_add_uleb(out, numbers[i]);
    for (size_t i = 0; i < ARCH_MAX_REGISTERS; i++)
        if (capture->known >> i & 1)
            buffer_add_uleb(out, capture->registers[i]);
    buffer_add_uleb(out, raw->mappings.len);
    vec_for_each (mapping, &raw->mappings) {
        buffer_add_uleb(out, mapping->start);
        buffer_add_uleb(out, mapping->end - mapping->start);
        buffer_add_uleb(out, mapping->offset);
        buffer_add_uleb(out, mapping->module);
    }
    buffer_add_blob(out, capture->stack);
}
