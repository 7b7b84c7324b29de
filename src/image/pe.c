#include "image/pe.h"

enum {
    HEADER_POINTER = 0x3c,
    SIGNATURE = 'P' | 'E' << 8,
    MACHINE_X86_64 = 0x8664,
    MAGIC_64_BIT = 0x20b,
    /* Offsets in the optional header. */
    BASE_FIELD = 24,
    SIZES_FIELD = 56,
    DIRECTORY_COUNT_FIELD = 108,

    EXPORT_DIRECTORY = 0,
    EXCEPTION_DIRECTORY = 3,
    EXPORT_COUNTS_FIELD = 20,
    SECTION_HEADER_SIZE = 40,
    SECTION_LIMIT = 200, /* Windows loads at most 96 */
    SECTION_DISCARDABLE = 0x02000000,
    SECTION_EXECUTABLE = 0x20000000,
    FUNCTION_SIZE = 12,
    UNWIND_CHAINED = 4 << 3,
    PART_LIMIT = 256, /* of one function, to either side of an address */
};

const char *pe_string(const struct pe_file *pe, uint64_t offset) {
    /* pe_parse has cut the table after its last terminator. */
    return offset < pe->strings.size ? (const char *)pe->strings.data + offset : "";
}

/* A name of more than eight bytes is a slash and a decimal offset into the string table. */
static struct span section_name(const struct pe_file *pe, struct span field) {
    enum {
        NAME_LIMIT = 64
    };
    size_t length = strnlen((const char *)field.data, field.size);
    if (field.data[0] != '/')
        return (struct span){field.data, length};
    uint64_t offset = 0;
    for (size_t i = 1; i < length; i++)
        offset = offset * 10 + (uint8_t)(field.data[i] - '0');
    const char *name = pe_string(pe, offset);
    return (struct span){(const uint8_t *)name, strnlen(name, NAME_LIMIT)};
}

static struct pe_section unnamed_section(const struct pe_file *pe, size_t index) {
    struct cursor in =
        cursor_at(pe->section_table, index * SECTION_HEADER_SIZE + PE_SHORT_NAME_SIZE);
    uint32_t memory_size = cursor_u32(&in), address = cursor_u32(&in);
    uint32_t padded_size = cursor_u32(&in), offset = cursor_u32(&in);
    cursor_skip(&in, 12);
    uint32_t flags = cursor_u32(&in);
    uint32_t size = memory_size && memory_size < padded_size ? memory_size : padded_size;
    return (struct pe_section){
        .address = pe->base + address,
        .offset = offset,
        .size = offset ? size : 0,
        .executable = flags & SECTION_EXECUTABLE,
        .discardable = flags & SECTION_DISCARDABLE,
    };
}

struct pe_section pe_section(const struct pe_file *pe, size_t index) {
    struct pe_section section = unnamed_section(pe, index);
    section.name =
        section_name(pe, (struct span){pe->section_table.data + index * SECTION_HEADER_SIZE,
                                       PE_SHORT_NAME_SIZE});
    return section;
}

/* From `address` to the end of its section. */
static struct cursor content_at(const struct pe_file *pe, uint64_t address) {
    for (size_t i = 0; i < pe->section_count; i++) {
        struct pe_section section = unnamed_section(pe, i);
        uint64_t into = address - section.address;
        if (into >= section.size)
            continue;
        struct cursor in = cursor_at(pe->bytes, section.offset + into);
        in.left = section.size - into < in.left ? (size_t)(section.size - into) : in.left;
        return in;
    }
    return (struct cursor){.failed = true};
}

static struct pe_directory read_directory(const struct pe_file *pe, struct span optional_header,
                                          uint32_t index) {
    struct cursor in = cursor_at(optional_header, DIRECTORY_COUNT_FIELD);
    if (index >= cursor_u32(&in))
        return (struct pe_directory){0};
    cursor_skip(&in, 8 * (uint64_t)index);
    uint64_t address = pe->base + cursor_u32(&in);
    return (struct pe_directory){.address = address, .size = cursor_u32(&in)};
}

/* The string table follows the symbols, and its size counts the field that holds it. */
static void find_symbols(struct pe_file *pe, uint32_t offset, uint32_t count) {
    struct cursor in = cursor_at(pe->bytes, offset);
    pe->symbols = cursor_take(&in, (uint64_t)count * PE_SYMBOL_SIZE);
    struct cursor size = in;
    pe->strings = cursor_take(&in, cursor_u32(&size));
    while (pe->strings.size && pe->strings.data[pe->strings.size - 1])
        pe->strings.size--;
}

struct error *pe_parse(struct span bytes, struct pe_file *pe) {
    struct cursor in = cursor_at(bytes, HEADER_POINTER);
    in = cursor_at(bytes, cursor_u32(&in));
    if (!pe_has_magic(bytes) || cursor_u32(&in) != SIGNATURE)
        return error_new("it is neither an ELF nor a PE file");
    uint16_t machine = cursor_u16(&in), section_count = cursor_u16(&in);
    cursor_skip(&in, 4);
    uint32_t symbols_offset = cursor_u32(&in), symbol_count = cursor_u32(&in);
    uint16_t optional_size = cursor_u16(&in);
    cursor_skip(&in, 2);
    struct span optional_header = cursor_take(&in, optional_size);
    *pe = (struct pe_file){
        .bytes = bytes,
        .section_table = cursor_take(&in, (uint64_t)section_count * SECTION_HEADER_SIZE),
        .section_count = section_count,
    };
    if (in.failed)
        return error_new("its PE headers are cut off");
    in = cursor_of(optional_header);
    if (machine != MACHINE_X86_64 || cursor_u16(&in) != MAGIC_64_BIT)
        return error_new("it is a Windows file that is not for x86-64 (PE machine 0x%x)", machine);
    if (section_count > SECTION_LIMIT)
        return error_new("it has more than %d sections", SECTION_LIMIT);

    in = cursor_at(optional_header, BASE_FIELD);
    pe->base = cursor_u64(&in);
    in = cursor_at(optional_header, SIZES_FIELD);
    pe->memory_size = cursor_u32(&in);
    pe->headers_size = cursor_u32(&in);
    if (in.failed || pe->base > UINT64_MAX - 2 * (uint64_t)UINT32_MAX)
        return error_new("its PE headers are damaged");
    pe->exports = read_directory(pe, optional_header, EXPORT_DIRECTORY);
    struct pe_directory functions = read_directory(pe, optional_header, EXCEPTION_DIRECTORY);
    in = content_at(pe, functions.address);
    pe->functions = cursor_take(&in, functions.size < in.left ? functions.size : in.left);
    if (symbols_offset)
        find_symbols(pe, symbols_offset, symbol_count);
    return NULL;
}

/* Names are sorted, and each leads through its ordinal to an address. */
struct export_tables {
    uint32_t address_count, name_count;
    struct cursor addresses, names, ordinals;
};

static struct export_tables read_export_tables(const struct pe_file *pe) {
    struct export_tables tables = {0};
    if (!pe->exports.size)
        return tables;
    struct cursor in = content_at(pe, pe->exports.address + EXPORT_COUNTS_FIELD);
    tables.address_count = cursor_u32(&in);
    tables.name_count = cursor_u32(&in);
    tables.addresses = content_at(pe, pe->base + cursor_u32(&in));
    tables.names = content_at(pe, pe->base + cursor_u32(&in));
    tables.ordinals = content_at(pe, pe->base + cursor_u32(&in));
    if (tables.name_count > tables.names.left / 4 || tables.name_count > tables.ordinals.left / 2)
        tables.name_count = 0;
    return tables;
}

/* The address is 0 if the export is broken or forwarded. */
static struct pe_export read_export(const struct pe_file *pe, struct export_tables tables,
                                    size_t index) {
    enum {
        NAME_LIMIT = 8192 /* twice what Microsoft's compiler makes */
    };
    cursor_skip(&tables.names, 4 * (uint64_t)index);
    cursor_skip(&tables.ordinals, 2 * (uint64_t)index);
    struct cursor name = content_at(pe, pe->base + cursor_u32(&tables.names));
    name.left = name.left < NAME_LIMIT ? name.left : NAME_LIMIT;
    uint16_t ordinal = cursor_u16(&tables.ordinals);
    cursor_skip(&tables.addresses, 4 * (uint64_t)ordinal);
    struct pe_export export = {.name = cursor_string(&name),
                               .address = pe->base + cursor_u32(&tables.addresses)};
    /* A forwarder points at the name of its target, within the directory. */
    if (name.failed || ordinal >= tables.address_count || export.address == pe->base ||
        export.address - pe->exports.address < pe->exports.size)
        export.address = 0;
    return export;
}

bool pe_next_export(const struct pe_file *pe, size_t *position, struct pe_export *export) {
    for (struct export_tables tables = read_export_tables(pe); *position < tables.name_count;) {
        *export = read_export(pe, tables, (*position)++);
        if (export->address)
            return true;
    }
    return false;
}

uint64_t pe_find_export(const struct pe_file *pe, const char *name) {
    struct export_tables tables = read_export_tables(pe);
    for (size_t low = 0, high = tables.name_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct pe_export export = read_export(pe, tables, middle);
        int order = strcmp(export.name, name);
        if (!order)
            return export.address;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

static struct pe_function read_function(const struct pe_file *pe, struct cursor *in) {
    struct pe_function function = {.start = pe->base + cursor_u32(in)};
    function.end = pe->base + cursor_u32(in);
    function.unwind_info = pe->base + cursor_u32(in);
    return function;
}

bool pe_find_function(const struct pe_file *pe, uint64_t address, struct pe_function *function) {
    for (size_t low = 0, high = pe->functions.size / FUNCTION_SIZE; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct cursor in = cursor_at(pe->functions, middle * FUNCTION_SIZE);
        *function = read_function(pe, &in);
        if (address < function->start)
            high = middle;
        else if (address >= function->end)
            low = middle + 1;
        else
            return true;
    }
    return false;
}

bool pe_read_unwind_info(const struct pe_file *pe, const struct pe_function *function,
                         struct pe_unwind_info *info) {
    /* An odd address is that of another entry, which stands for this one. */
    bool is_alias = function->unwind_info & 1;
    struct cursor in = content_at(pe, function->unwind_info - is_alias);
    *info = (struct pe_unwind_info){.is_chained = is_alias};
    if (!is_alias) {
        uint8_t flags = cursor_u8(&in), version = flags & 7;
        cursor_skip(&in, 1); /* the size of the prologue, which its codes tell too */
        uint8_t slots = cursor_u8(&in), frame = cursor_u8(&in);
        if (version != 1 && version != 2)
            return false;
        info->codes = cursor_take(&in, 2 * (uint64_t)slots);
        info->frame_register = frame & 15;
        info->frame_offset = frame & 0xf0;
        info->is_chained = flags & UNWIND_CHAINED;
        cursor_skip(&in, info->is_chained && slots % 2 ? 2 : 0);
    }
    if (info->is_chained)
        info->parent = read_function(pe, &in);
    return !in.failed;
}

/* Where the function is entered that `part` belongs to. */
static uint64_t entry_of(const struct pe_file *pe, struct pe_function part) {
    struct pe_unwind_info info;
    for (int i = 0; i < PE_CHAIN_LIMIT && pe_read_unwind_info(pe, &part, &info) && info.is_chained;
         i++)
        part = info.parent;
    return part.start;
}

bool pe_function_range(const struct pe_file *pe, uint64_t address, uint64_t *start, uint64_t *end) {
    struct pe_function part;
    if (!pe_find_function(pe, address, &part))
        return false;
    uint64_t entry = entry_of(pe, part);
    *start = part.start;
    *end = part.end;
    for (int i = 0; i < PART_LIMIT && *start != entry && pe_find_function(pe, *start - 1, &part) &&
                    entry_of(pe, part) == entry;
         i++)
        *start = part.start;
    for (int i = 0;
         i < PART_LIMIT && pe_find_function(pe, *end, &part) && entry_of(pe, part) == entry; i++)
        *end = part.end;
    return true;
}
