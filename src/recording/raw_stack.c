#include "recording/raw_stack.h"

#include "recording/chunk.h"
#include "recording/finished_stacks.h"
#include "recording/join.h"

enum {
    MAPPING_LIMIT = 1 << 16
};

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

struct raw_join {
    struct join *join;
    const struct recording *part;
    struct recording_index index;
};

static void join_raw_stack(void *context, const struct raw_stack *old) {
    struct raw_join *raw_join = context;
    const struct renumbering *numbers = &raw_join->join->numbers;
    if (old->sample.event >= raw_join->part->events.len || !join_flush_if_full(raw_join->join))
        return;
    struct raw_stack raw = {.sample = old->sample, .capture = old->capture};
    raw.sample.time += numbers->time_shift;
    raw.sample.event = renumbered(numbers, ID_EVENT, old->sample.event);
    vec_for_each (mapping, &old->mappings) {
        uint32_t module;
        if (!recording_index_module(&raw_join->index, mapping->module, &module))
            continue;
        vec_push(&raw.mappings, *mapping);
        vec_last(&raw.mappings)->module = renumbered(numbers, ID_MODULE, module);
    }
    writer_raw_stack(raw_join->join->writer, &raw);
    vec_free(&raw.mappings);
}

/* Raw stacks stay compressed in memory, so each is renumbered on its way out. */
static void join_raw_stacks(struct join *join, const struct recording *part) {
    if (!part->raw_stack_chunks.len)
        return;
    struct raw_join raw_join = {.join = join, .part = part, .index = recording_index_make(part)};
    raw_stacks_visit(part, join_raw_stack, &raw_join);
    recording_index_free(&raw_join.index);
}

static void free_raw_stacks(struct recording *recording) {
    vec_free(&recording->raw_stack_chunks);
}

/* The reader keeps their chunks whole, and so never meets the records. */
const struct record_type raw_stack_type = {
    .kind = RECORD_RAW_STACK,
    .join = WRITES(join_raw_stacks),
    .free = free_raw_stacks,
};
