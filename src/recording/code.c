#include "recording/code.h"

#include "recording/fields.h"

void function_code_encode(const struct function_code *code, struct buffer *out) {
    const struct machine_code *machine = &code->machine;
    buffer_add_uleb(out, code->module);
    buffer_add_uleb(out, code->offset);
    buffer_add_blob(out, machine->bytes);
    buffer_add_uleb(out, machine->address);
    buffer_add_uleb(out, code->built);
    buffer_add_uleb(out, code->owner);
    AUTO(buffer_free) struct buffer names = {0};
    names_encode(code->names, &names);
    buffer_add_blob(out, buffer_span(&names));
    buffer_add_uleb(out, code->name);
    buffer_add_uleb(out, code->arch);

    buffer_add_uleb(out, machine->marks.len);
    vec_for_each (mark, &machine->marks) {
        buffer_add_uleb(out, mark->address - machine->address);
        buffer_add_uleb(out, mark->kind);
    }
    buffer_add_uleb(out, code->labels.len);
    uint64_t previous = 0;
    vec_for_each (label, &code->labels) {
        buffer_add_uleb(out, label->address - previous);
        buffer_add_uleb(out, label->name);
        previous = label->address;
    }
    buffer_add_uleb(out, code->checksums.len);
    vec_for_each (checksum, &code->checksums) {
        buffer_add_uleb(out, checksum->file);
        buffer_add(out, checksum->md5, CHECKSUM_SIZE);
    }
    if (code->is_generated)
        buffer_add_uleb(out, true);
}

static struct span read_extent(struct cursor *in, struct code_extent *extent) {
    extent->module = cursor_uleb(in);
    extent->offset = cursor_uleb(in);
    struct span bytes = cursor_blob(in);
    extent->size = bytes.size;
    if (!bytes.size || bytes.size > CODE_SIZE_LIMIT || extent->offset > UINT64_MAX - bytes.size)
        cursor_fail(in);
    return bytes;
}

bool function_code_extent(struct span record, struct code_extent *extent) {
    struct cursor in = cursor_of(record);
    read_extent(&in, extent);
    return !in.failed;
}

static uint32_t read_string(struct cursor *in, const struct function_code *code) {
    return (uint32_t)read_below(in, code->names->strings.strings.len);
}

static void read_tables(struct cursor *in, struct function_code *code) {
    struct machine_code *machine = &code->machine;
    for (uint64_t left = read_below(in, CODE_SIZE_LIMIT); left && !in->failed; left--) {
        struct code_mark mark = {.address = machine->address + read_below(in, machine->bytes.size)};
        mark.kind = (enum mark_kind)read_below(in, MARK_DATA + 1);
        if (machine->marks.len && mark.address < vec_last(&machine->marks)->address)
            cursor_fail(in);
        vec_push(&machine->marks, mark);
    }
    uint64_t address = 0;
    for (uint64_t left = read_below(in, CODE_SIZE_LIMIT); left && !in->failed; left--) {
        address += read_below(in, UINT64_MAX - address);
        vec_push(&code->labels, (struct code_label){address, read_string(in, code)});
    }
    for (uint64_t left = read_below(in, CODE_SIZE_LIMIT); left && !in->failed; left--) {
        struct code_checksum checksum = {.file = read_string(in, code)};
        struct span md5 = cursor_take(in, CHECKSUM_SIZE);
        if (md5.size)
            memcpy(checksum.md5, md5.data, CHECKSUM_SIZE);
        vec_push(&code->checksums, checksum);
    }
}

struct function_code *function_code_decode(struct span record) {
    struct cursor in = cursor_of(record);
    struct code_extent extent;
    struct span bytes = read_extent(&in, &extent);
    if (in.failed)
        return NULL;
    struct function_code *code = memory_new(1, sizeof *code);
    code->module = extent.module;
    code->offset = extent.offset;
    code->machine.bytes = (struct span){memory_copy(bytes.data, bytes.size), bytes.size};
    code->machine.address = read_below(&in, UINT64_MAX - bytes.size);
    code->built = cursor_uleb(&in);
    code->owner = cursor_uleb(&in);
    struct cursor names = cursor_of(cursor_blob(&in));
    code->names = names_decode(&names);
    if (code->names) {
        code->name = read_string(&in, code);
        code->arch = read_string(&in, code);
        read_tables(&in, code);
        code->is_generated = in.left && cursor_uleb(&in);
    }
    if (code->names && !in.failed)
        return code;
    function_code_free(code);
    return NULL;
}

void function_code_free(struct function_code *code) {
    if (!code)
        return;
    free((void *)code->machine.bytes.data);
    vec_free(&code->machine.marks);
    if (code->names)
        names_free(code->names);
    vec_free(&code->labels);
    vec_free(&code->checksums);
    free(code);
}

const struct named_offset *function_code_chain(const struct function_code *code, uint64_t offset) {
    size_t after = vec_upper_bound(&code->names->offsets, offset, offset);
    return after ? &code->names->offsets.items[after - 1] : NULL;
}

const char *function_code_label(const struct function_code *code, uint64_t address) {
    size_t after = vec_upper_bound(&code->labels, address, address);
    if (!after || code->labels.items[after - 1].address != address)
        return "";
    return interned(&code->names->strings, code->labels.items[after - 1].name);
}
