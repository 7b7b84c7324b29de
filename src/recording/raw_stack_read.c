#include "recording/chunk.h"
#include "recording/raw_stack.h"

enum {
    MAPPING_LIMIT = 1 << 16
};

static bool decode(struct cursor *in, struct raw_stack *raw) {
    struct capture *capture = &raw->capture;
    raw->sample.time = cursor_uleb(in);
    raw->sample.cpu = cursor_uleb(in);
    raw->sample.event = cursor_uleb(in);
    *capture = (struct capture){.arch = arch_by_elf_machine((uint16_t)cursor_uleb(in))};
    capture->stack_filled = cursor_uleb(in);
    capture->in_kernel = cursor_uleb(in);
    capture->pc = cursor_uleb(in);
    capture->known = cursor_uleb(in) & ((UINT64_C(1) << ARCH_MAX_REGISTERS) - 1);
    for (size_t i = 0; i < ARCH_MAX_REGISTERS; i++)
        capture->registers[i] = capture->known >> i & 1 ? cursor_uleb(in) : 0;

    raw->mappings.len = 0;
    for (uint64_t count = cursor_uleb(in), last_end = 0; count && !in->failed; count--) {
        struct raw_mapping mapping = {.start = cursor_uleb(in)};
        mapping.end = mapping.start + cursor_uleb(in);
        mapping.offset = cursor_uleb(in);
        mapping.module = cursor_uleb(in);
        if (mapping.start < last_end || mapping.end <= mapping.start || count > MAPPING_LIMIT)
            cursor_fail(in);
        last_end = mapping.end;
        vec_push(&raw->mappings, mapping);
    }
    capture->stack = cursor_blob(in);
    return !in->failed && capture->arch;
}

void raw_stacks_visit(const struct recording *recording,
                      void (*take)(void *context, const struct raw_stack *), void *context) {
    AUTO(chunk_unpacker_free) struct chunk_unpacker unpacker = {0};
    struct raw_stack raw = {0};
    vec_for_each (bytes, &recording->raw_stack_chunks) {
        struct cursor stored = cursor_of(*bytes);
        struct chunk chunk;
        if (!chunk_next(&stored, &chunk) || !chunk_unpack(&unpacker, &chunk))
            continue;
        for (struct cursor records = cursor_of(buffer_span(&unpacker.records)); records.left;) {
            uint64_t kind = cursor_uleb(&records);
            struct cursor in = cursor_of(cursor_blob(&records));
            if (kind == RECORD_RAW_STACK && decode(&in, &raw))
                take(context, &raw);
        }
    }
    vec_free(&raw.mappings);
}
