#include "runtimes/hotspot/layout.h"

#include "base/text.h"

enum {
    PAGE = 4096,
    PAGE_LIMIT = 2048,
    ENTRY_LIMIT = 8192, /* of each table; none has more than 1,500 */
    NAME_SIZE = 64,
};

enum export {
    STRUCTS,
    STRUCT_STRIDE,
    STRUCT_CLASS,
    STRUCT_NAME,
    STRUCT_TYPE,
    STRUCT_IS_STATIC,
    STRUCT_OFFSET,
    STRUCT_ADDRESS,
    TYPES,
    TYPE_STRIDE,
    TYPE_NAME,
    TYPE_SIZE,
};

const char *const layout_export_names[LAYOUT_EXPORTS] = {
    [STRUCTS] = "gHotSpotVMStructs",
    [STRUCT_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [STRUCT_CLASS] = "gHotSpotVMStructEntryTypeNameOffset",
    [STRUCT_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [STRUCT_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
    [STRUCT_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
    [STRUCT_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [STRUCT_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [TYPES] = "gHotSpotVMTypes",
    [TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

/* A member may have several rows, since fields move between classes. It is needed from the release
 * `first` to `last`. */
struct wanted {
    const char *class, *name;
    size_t member;
    unsigned first, last;
};

#define MEMBER(name) .member = offsetof(struct layout, name)
#define FROM(from, to) .first = (from), .last = (to)
#define ALWAYS FROM(OLDEST_JAVA, NEWEST_JAVA)

static const struct wanted variables[] = {
    {"CodeCache", "_heaps", MEMBER(code_heaps), ALWAYS},
    {"CodeCache", "_low_bound", MEMBER(code_low_bound), ALWAYS},
    {"CodeCache", "_high_bound", MEMBER(code_high_bound), ALWAYS},
    {"StubRoutines", "_call_stub_return_address", MEMBER(call_stub_return), ALWAYS},
    {"Universe", "_collectedHeap", MEMBER(collected_heap), ALWAYS},
    {"Abstract_VM_Version", "_vm_major_version", MEMBER(version), ALWAYS},
    {"JVMFlag", "flags", MEMBER(flags)},
    {"JVMFlag", "numFlags", MEMBER(flag_count)},
};

static const struct wanted sizes[] = {
    {"HeapBlock", "", MEMBER(block_bytes), ALWAYS},
    {"nmethod", "", MEMBER(nmethod_bytes), ALWAYS},
    {"PcDesc", "", MEMBER(pc_desc_bytes), ALWAYS},
    {"ConstMethod", "", MEMBER(const_method_bytes), ALWAYS},
    {"ConstantPool", "", MEMBER(pool_bytes), ALWAYS},
    {"JVMFlag", "", MEMBER(flag_bytes)},
};

static const struct wanted fields[] = {
    {"GenericGrowableArray", "_len", MEMBER(array_length), ALWAYS},
    {"GrowableArrayBase", "_len", MEMBER(array_length)},
    {"GrowableArray<int>", "_data", MEMBER(array_data), ALWAYS},
    {"CollectedHeap", "_total_collections", MEMBER(total_collections), ALWAYS},
    {"JVMFlag", "_name", MEMBER(flag_name)},
    {"JVMFlag", "_addr", MEMBER(flag_address)},
    {"CodeHeap", "_memory", MEMBER(heap_memory), ALWAYS},
    {"CodeHeap", "_segmap", MEMBER(heap_segment_map), ALWAYS},
    {"CodeHeap", "_log2_segment_size", MEMBER(heap_segment_shift), ALWAYS},
    {"VirtualSpace", "_low", MEMBER(space_low), ALWAYS},
    {"VirtualSpace", "_high_boundary", MEMBER(space_high_boundary), ALWAYS},
    {"HeapBlock::Header", "_used", MEMBER(block_used), ALWAYS},
    {"CodeBlob", "_name", MEMBER(blob_name), ALWAYS},
    {"CodeBlob", "_size", MEMBER(blob_size), ALWAYS},
    {"CodeBlob", "_frame_size", MEMBER(blob_frame_words), ALWAYS},
    {"CodeBlob", "_data_offset", MEMBER(blob_data_offset), ALWAYS},
    {"CodeBlob", "_code_begin", MEMBER(blob_code_begin), FROM(11, 22)},
    {"CodeBlob", "_code_offset", MEMBER(blob_code_offset), FROM(23, 25)},
    {"CodeBlob", "_mutable_data", MEMBER(blob_mutable_data), FROM(25, 25)},
    {"CodeBlob", "_mutable_data_size", MEMBER(blob_mutable_size), FROM(25, 25)},
    {"CodeBlob", "_relocation_size", MEMBER(blob_relocation_size), FROM(25, 25)},
    {"CompiledMethod", "_method", MEMBER(nmethod_method), ALWAYS},
    {"nmethod", "_method", MEMBER(nmethod_method)},
    {"nmethod", "_compile_id", MEMBER(nmethod_compile_id), ALWAYS},
    {"nmethod", "_orig_pc_offset", MEMBER(nmethod_original_pc), ALWAYS},
    {"nmethod", "_stub_offset", MEMBER(nmethod_stubs_offset), ALWAYS},
    {"nmethod", "_metadata_offset", MEMBER(nmethod_metadata_offset), FROM(11, 24)},
    {"CompiledMethod", "_deopt_handler_begin", MEMBER(nmethod_deopt_begin), FROM(11, 22)},
    {"nmethod", "_deopt_handler_offset", MEMBER(nmethod_deopt_offset), FROM(23, 25)},
    {"CompiledMethod", "_deopt_mh_handler_begin", MEMBER(nmethod_handle_deopt_begin)},
    {"nmethod", "_deopt_mh_handler_offset", MEMBER(nmethod_handle_deopt_offset)},
    {"nmethod", "_scopes_pcs_offset", MEMBER(nmethod_pcs_offset), ALWAYS},
    {"nmethod", "_dependencies_offset", MEMBER(nmethod_dependencies_offset), FROM(11, 22)},
    {"CompiledMethod", "_scopes_data_begin", MEMBER(nmethod_scopes_begin), FROM(11, 22)},
    {"nmethod", "_scopes_data_offset", MEMBER(nmethod_scopes_offset), FROM(23, 25)},
    {"nmethod", "_immutable_data", MEMBER(nmethod_immutable_data), FROM(23, 25)},
    {"nmethod", "_immutable_data_size", MEMBER(nmethod_immutable_size), FROM(23, 25)},
    {"PcDesc", "_pc_offset", MEMBER(pc_desc_pc), ALWAYS},
    {"PcDesc", "_scope_decode_offset", MEMBER(pc_desc_scope), ALWAYS},
    {"Method", "_constMethod", MEMBER(method_const), ALWAYS},
    {"ConstMethod", "_constants", MEMBER(const_method_pool), ALWAYS},
    {"ConstMethod", "_flags", MEMBER(const_method_flags), ALWAYS},
    {"ConstMethod", "_flags._flags", MEMBER(const_method_flags)},
    {"ConstMethod", "_code_size", MEMBER(const_method_code_size), ALWAYS},
    {"ConstMethod", "_name_index", MEMBER(const_method_name), ALWAYS},
    {"ConstantPool", "_pool_holder", MEMBER(pool_holder), ALWAYS},
    {"ConstantPool", "_source_file_name_index", MEMBER(pool_source_name)},
    {"InstanceKlass", "_source_file_name_index", MEMBER(class_source_name)},
    {"Klass", "_name", MEMBER(class_name), ALWAYS},
    {"Symbol", "_length", MEMBER(symbol_length), ALWAYS},
    {"Symbol", "_body", MEMBER(symbol_body), ALWAYS},
};

static uint64_t extend(uint64_t value, struct vm_field field) {
    bool is_negative = field.is_signed && value >> (8 * field.size - 1);
    return is_negative ? value | UINT64_MAX << (8 * field.size - 1) : value;
}

uint64_t field_in(struct span structure, struct vm_field field) {
    struct cursor in = cursor_at(structure, field.offset);
    return extend(cursor_uint(&in, field.size), field);
}

uint64_t field_at(const struct runtime *runtime, uint64_t address, struct vm_field field) {
    uint64_t value = 0;
    return runtime_read(runtime, address + field.offset, &value, field.size) ? extend(value, field)
                                                                             : 0;
}

uint64_t pointer_at(const struct runtime *runtime, uint64_t address) {
    return field_at(runtime, address, (struct vm_field){.size = 8});
}

/* The tables point at thousands of short strings, so they are read a page at a time. */
struct reader {
    const struct runtime *runtime;
    struct map pages;                 /* by number; NULL for one that cannot be read */
    uint64_t exports[LAYOUT_EXPORTS]; /* their values */
};

static void reader_free(struct reader *reader) {
    for (struct map_entry *entry = NULL; (entry = map_next(&reader->pages, entry));)
        free(entry->pointer);
    map_free(&reader->pages);
}

static const uint8_t *page_of(struct reader *reader, uint64_t address) {
    if (reader->pages.len == PAGE_LIMIT)
        return map_pointer(&reader->pages, address / PAGE);
    bool is_new;
    struct map_entry *entry = map_insert(&reader->pages, address / PAGE, &is_new);
    if (is_new) {
        AUTO_FREE uint8_t *page = memory_resize(NULL, PAGE, 1);
        if (runtime_read(reader->runtime, address - address % PAGE, page, PAGE))
            entry->pointer = TAKE(page);
    }
    return entry->pointer;
}

/* What cannot be read is zeros. */
static void read_bytes(struct reader *reader, uint64_t address, void *bytes, size_t size) {
    for (size_t done = 0, part; done < size; done += part, address += part) {
        const uint8_t *page = page_of(reader, address);
        size_t start = (size_t)(address % PAGE);
        part = size - done < PAGE - start ? size - done : PAGE - start;
        if (page)
            memcpy((uint8_t *)bytes + done, page + start, part);
        else
            memset((uint8_t *)bytes + done, 0, part);
    }
}

static uint64_t read_number(struct reader *reader, uint64_t address, size_t size) {
    uint64_t value = 0;
    read_bytes(reader, address, &value, size);
    return value;
}

struct name {
    char text[NAME_SIZE];
};

/* The start of the string that the word at `address` points at. */
static struct name read_name(struct reader *reader, uint64_t address) {
    struct name name = {0};
    read_bytes(reader, read_number(reader, address, 8), name.text, NAME_SIZE - 1);
    return name;
}

static void *find_member(struct layout *layout, const struct wanted *rows, size_t count,
                         const char *class, const char *name) {
    for (const struct wanted *row = rows; row < rows + count; row++)
        if (strcmp(row->class, class) == 0 && strcmp(row->name, name) == 0)
            return (char *)layout + row->member;
    return NULL;
}

/* The size of a field follows from its type, which changes between releases. */
static struct vm_field field_of_type(uint16_t offset, const char *type) {
    static const struct {
        const char *name;
        uint8_t size;
    } unsigned_types[] = {{"bool", 1}, {"u2", 2}, {"unsigned short", 2}, {"address", 8}, {"", 8}};
    for (size_t i = 0; i < ARRAY_LEN(unsigned_types); i++)
        if (strcmp(type, unsigned_types[i].name) == 0)
            return (struct vm_field){.offset = offset, .size = unsigned_types[i].size};
    return (struct vm_field){.offset = offset,
                             .size = text_ends_with(type, "*") ? 8 : 4,
                             .is_signed = strcmp(type, "int") == 0};
}

static void read_structs(struct reader *reader, struct layout *layout) {
    const uint64_t *at = reader->exports;
    for (uint64_t i = 0, entry = at[STRUCTS]; i < ENTRY_LIMIT; i++, entry += at[STRUCT_STRIDE]) {
        struct name class = read_name(reader, entry + at[STRUCT_CLASS]);
        struct name name = read_name(reader, entry + at[STRUCT_NAME]);
        if (!*class.text)
            return;
        layout->has_security_version |= strcmp(name.text, "_vm_security_version") == 0;
        if (read_number(reader, entry + at[STRUCT_IS_STATIC], 4)) {
            uint64_t *variable =
                find_member(layout, variables, ARRAY_LEN(variables), class.text, name.text);
            if (variable)
                *variable = read_number(reader, entry + at[STRUCT_ADDRESS], 8);
            continue;
        }
        struct vm_field *field =
            find_member(layout, fields, ARRAY_LEN(fields), class.text, name.text);
        uint64_t offset = read_number(reader, entry + at[STRUCT_OFFSET], 8);
        if (field && offset <= STRUCTURE_LIMIT - 8)
            *field =
                field_of_type((uint16_t)offset, read_name(reader, entry + at[STRUCT_TYPE]).text);
    }
}

static void read_types(struct reader *reader, struct layout *layout) {
    const uint64_t *at = reader->exports;
    for (uint64_t i = 0, entry = at[TYPES]; i < ENTRY_LIMIT; i++, entry += at[TYPE_STRIDE]) {
        struct name class = read_name(reader, entry + at[TYPE_NAME]);
        if (!*class.text)
            return;
        uint64_t *size = find_member(layout, sizes, ARRAY_LEN(sizes), class.text, "");
        uint64_t value = read_number(reader, entry + at[TYPE_SIZE], 8);
        if (size && value <= STRUCTURE_LIMIT)
            *size = value;
    }
}

static bool has_all(const struct layout *layout, const struct wanted *rows, size_t count,
                    size_t member_size) {
    static const uint64_t absent;
    for (const struct wanted *row = rows; row < rows + count; row++)
        if (layout->java >= row->first && layout->java <= row->last &&
            memcmp((const char *)layout + row->member, &absent, member_size) == 0)
            return false;
    return true;
}

static bool is_complete(const struct layout *layout) {
    return has_all(layout, variables, ARRAY_LEN(variables), sizeof(uint64_t)) &&
           has_all(layout, sizes, ARRAY_LEN(sizes), sizeof(uint64_t)) &&
           has_all(layout, fields, ARRAY_LEN(fields), sizeof(struct vm_field)) &&
           (layout->pool_source_name.size || layout->class_source_name.size);
}

static bool is_flag_on(struct reader *reader, const struct layout *layout, const char *name) {
    uint64_t flag = read_number(reader, layout->flags, 8);
    uint64_t count = read_number(reader, layout->flag_count, 8);
    for (size_t i = 0; i < count && i < ENTRY_LIMIT; i++, flag += layout->flag_bytes)
        if (strcmp(read_name(reader, flag + layout->flag_name.offset).text, name) == 0)
            return read_number(reader, read_number(reader, flag + layout->flag_address.offset, 8),
                               1);
    return false;
}

enum layout_result layout_read(const struct runtime *runtime,
                               const uint64_t exports[LAYOUT_EXPORTS], struct layout *layout) {
    AUTO(reader_free) struct reader reader = {.runtime = runtime};
    *layout = (struct layout){0};
    for (size_t i = 0; i < LAYOUT_EXPORTS; i++) {
        if (!exports[i])
            return LAYOUT_NOT_UNDERSTOOD;
        if (!runtime_read(runtime, exports[i], &reader.exports[i], sizeof(uint64_t)))
            return LAYOUT_UNREADABLE;
    }
    read_structs(&reader, layout);
    read_types(&reader, layout);
    uint64_t version = read_number(&reader, layout->version, 4);
    layout->describes_all_instructions = is_flag_on(&reader, layout, "DebugNonSafepoints");
    /* A process that ended meanwhile is not to be taken for an odd build. */
    if (!runtime_read(runtime, exports[STRUCTS], &reader.exports[STRUCTS], sizeof(uint64_t)))
        return LAYOUT_UNREADABLE;
    if (!version)
        return LAYOUT_NOT_UNDERSTOOD;
    layout->java = layout->has_security_version ? (unsigned)version : 8;
    if (layout->java < OLDEST_JAVA || layout->java > NEWEST_JAVA)
        return LAYOUT_OTHER_VERSION;
    return is_complete(layout) ? LAYOUT_READ : LAYOUT_NOT_UNDERSTOOD;
}
