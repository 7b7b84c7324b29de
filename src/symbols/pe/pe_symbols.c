#include "symbols/pe/pe_symbols.h"

enum {
    CLASS_EXTERNAL = 2,
    CLASS_STATIC = 3,
    CLASS_LABEL = 6,
    CLASS_FILE = 103,
    TYPE_FUNCTION = 0x20,
};

static void add_if_code(struct symbol_table *table, const struct elf_file *file,
                        struct symbol symbol) {
    const struct elf_section *section = elf_file_code_section(file, symbol.start);
    if (!section)
        return;
    symbol.end = section->header.sh_addr + section->header.sh_size;
    vec_push(&table->symbols, symbol);
}

/* A field holds a name that fits, without a terminator if it fills the field. Otherwise it holds
 * four zeros and an offset into the string table. */
static const char *read_name(struct symbol_table *table, const struct pe_file *pe,
                             struct span field) {
    struct cursor in = cursor_of(field);
    if (!cursor_u32(&in))
        return in.failed ? "" : pe_string(pe, cursor_u32(&in));
    return memchr(field.data, 0, field.size) ? (const char *)field.data
                                             : arena_copy(&table->names, field.data, field.size);
}

static void add_coff_symbols(struct symbol_table *table, const struct elf_file *file) {
    const struct pe_file *pe = &file->pe;
    for (struct cursor in = cursor_of(pe->symbols); in.left;) {
        struct span name_field = cursor_take(&in, PE_SHORT_NAME_SIZE);
        uint32_t offset = cursor_u32(&in);
        uint16_t section = cursor_u16(&in), type = cursor_u16(&in);
        uint8_t class = cursor_u8(&in);
        struct span more = cursor_take(&in, (uint64_t)cursor_u8(&in) * PE_SYMBOL_SIZE);
        if (class == CLASS_FILE)
            vec_push(&table->sources, read_name(table, pe, more));
        /* Sections count from 1. Each object file leaves a symbol for each of its own. */
        if ((class != CLASS_EXTERNAL && class != CLASS_STATIC && class != CLASS_LABEL) ||
            !section || section > pe->section_count)
            continue;
        const char *name = read_name(table, pe, name_field);
        bool is_static = class != CLASS_EXTERNAL;
        if (*name && *name != '.')
            add_if_code(table, file,
                        (struct symbol){
                            .start = file->sections.items[section - 1].header.sh_addr + offset,
                            .name = name,
                            .source = is_static ? (uint32_t)table->sources.len : 0,
                            .flaws = (uint8_t)((is_static ? FLAW_LOCAL : 0) |
                                               (type == TYPE_FUNCTION ? 0 : FLAW_LABEL)),
                        });
    }
}

void pe_symbols_add(struct symbol_table *table, const struct elf_file *file) {
    size_t before = table->symbols.len;
    add_coff_symbols(table, file);
    if (table->symbols.len > before) {
        table->complete = true;
        if (file->pe.strings.size)
            vec_push(&table->string_tables, file->pe.strings);
        return;
    }
    struct pe_export export;
    for (size_t position = 0; pe_next_export(&file->pe, &position, &export);)
        add_if_code(table, file, (struct symbol){.start = export.address, .name = export.name});
}

uint64_t pe_past_patch_room(const struct elf_file *file, uint64_t address) {
    static const uint8_t room[] = {0x48, 0x8d, 0xa4, 0x24, 0, 0, 0, 0}; /* lea rsp, [rsp + 0] */
    struct span code = file && !file->elf ? elf_file_bytes_at(file, address) : (struct span){0};
    bool is_room = code.size > sizeof room && memcmp(code.data, room, sizeof room) == 0;
    return is_room ? address + sizeof room : address;
}
