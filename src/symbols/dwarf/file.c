#include "symbols/dwarf/file.h"

#include "symbols/dwarf/entry.h"

#include <dwarf.h>

enum {
    LONGEST_LENGTH = 12
};

struct dwarf_file *dwarf_file_new(const struct elf_file *elf, const char *suffix, uint32_t number) {
    static const char *const names[DEBUG_SECTIONS] = {
        [DEBUG_INFO] = "info",         [DEBUG_ABBREV] = "abbrev",
        [DEBUG_STR] = "str",           [DEBUG_STR_OFFSETS] = "str_offsets",
        [DEBUG_LINE] = "line",         [DEBUG_LINE_STR] = "line_str",
        [DEBUG_ADDR] = "addr",         [DEBUG_RANGES] = "ranges",
        [DEBUG_RNGLISTS] = "rnglists", [DEBUG_ARANGES] = "aranges",
        [DEBUG_LOC] = "loc",           [DEBUG_LOCLISTS] = "loclists",
    };
    struct dwarf_file *file = memory_new(1, sizeof *file);
    file->elf = elf;
    file->number = number;
    for (size_t i = 0; i < DEBUG_SECTIONS; i++) {
        AUTO_FREE char *name = string_format(".debug_%s%s", names[i], suffix);
        struct elf_section *section = elf_file_section(elf, name);
        file->sections[i] = section ? &section->content : &file->empty;
    }
    return file;
}

void dwarf_file_free(struct dwarf_file *file) {
    for (struct abbrev_table *table = NULL; (table = dict_next(&file->abbrevs, table));)
        abbrev_table_free(table);
    dict_free(&file->abbrevs);
    map_free(&file->units);
    vec_free(&file->starts);
    arena_free(&file->arena);
    free(file);
}

uint64_t dwarf_read_length(struct cursor *in, uint8_t *offset_size) {
    uint32_t length = cursor_u32(in);
    *offset_size = length == UINT32_MAX ? 8 : 4;
    return length == UINT32_MAX ? cursor_u64(in) : length;
}

struct cursor dwarf_contribution(struct section *section, uint64_t offset, uint8_t *offset_size,
                                 uint64_t *end) {
    struct span start = section_prefix(section, offset + LONGEST_LENGTH);
    struct cursor in = cursor_at(start, offset);
    uint64_t length = dwarf_read_length(&in, offset_size);
    uint64_t content = start.size - in.left;
    *end = section->size;
    if (in.failed || length > section->size - content)
        return (struct cursor){.failed = true};
    in = cursor_at(section_prefix(section, content + length), content);
    struct cursor result = cursor_of(cursor_take(&in, length));
    result.failed = in.failed;
    *end = content + length;
    return result;
}

static bool read_header(struct dwarf_unit *unit) {
    struct section *info = unit->file->sections[DEBUG_INFO];
    struct dwarf_format *format = &unit->format;
    struct cursor in = dwarf_contribution(info, unit->offset, &format->offset_size, &unit->end);
    uint16_t version = cursor_u16(&in);
    format->version = (uint8_t)version;
    unit->type = version >= 5 ? cursor_u8(&in) : DW_UT_compile;
    if (version >= 5)
        format->address_size = cursor_u8(&in);
    unit->bases.abbrev += cursor_uint(&in, format->offset_size);
    if (version < 5)
        format->address_size = cursor_u8(&in);
    if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
        unit->split_id = cursor_u64(&in);
    else if (unit->type == DW_UT_type || unit->type == DW_UT_split_type)
        cursor_skip(&in, 8U + format->offset_size);
    if (in.failed || version < 2 || version > 5 ||
        (format->address_size != 4 && format->address_size != 8))
        return false;
    unit->root = unit->end - in.left;
    unit->bytes = (struct span){section_prefix(info, unit->end).data, (size_t)unit->end};
    if (unit->type == DW_UT_split_compile) {
        /* Its tables are not pointed at: they begin after their headers. */
        unit->bases.str_offsets += format->offset_size == 8 ? 16 : 8;
        unit->bases.rnglists += format->offset_size == 8 ? 20 : 12;
        unit->bases.locations += format->offset_size == 8 ? 20 : 12;
    }
    return true;
}

static void take_number(const struct dwarf_entry *entry, enum dwarf_field field, uint64_t *number) {
    if (dwarf_has(entry, field))
        *number = entry->values[field].number;
}

static bool read_root(struct dwarf_unit *unit) {
    struct dwarf_entry root;
    if (!dwarf_entry_at((struct dwarf_ref){unit, unit->root}, &root))
        return false;
    take_number(&root, FIELD_STR_OFFSETS_BASE, &unit->bases.str_offsets);
    take_number(&root, FIELD_ADDR_BASE, &unit->bases.addr);
    take_number(&root, FIELD_RNGLISTS_BASE, &unit->bases.rnglists);
    take_number(&root, FIELD_RANGES_BASE, &unit->bases.ranges);
    take_number(&root, FIELD_SPLIT_ID, &unit->split_id);
    take_number(&root, FIELD_LINES, &unit->lines_offset);
    unit->has_lines = dwarf_has(&root, FIELD_LINES);
    unit->language = (unsigned)dwarf_number(&root, FIELD_LANGUAGE);
    unit->base_address = dwarf_address(&root, FIELD_LOW_PC);
    unit->folder = dwarf_string(&root, FIELD_FOLDER);
    unit->split_name = dwarf_string(&root, FIELD_SPLIT_NAME);
    return true;
}

struct dwarf_unit *dwarf_unit_at(struct dwarf_file *file, uint64_t offset,
                                 const struct dwarf_bases *bases) {
    if (offset >= file->sections[DEBUG_INFO]->size) {
        file->damaged = true;
        return NULL;
    }
    bool added;
    struct map_entry *entry = map_insert(&file->units, offset, &added);
    if (!added)
        return entry->pointer;
    struct dwarf_unit *unit = arena_new(&file->arena, sizeof *unit);
    *unit = (struct dwarf_unit){.file = file, .offset = offset};
    if (bases)
        unit->bases = *bases;
    if (read_header(unit) && read_root(unit))
        return entry->pointer = unit;
    file->damaged = true;
    return NULL;
}

static bool scan_next(struct dwarf_file *file) {
    if (file->scanned >= file->sections[DEBUG_INFO]->size)
        return false;
    vec_push(&file->starts, (struct unit_start){file->scanned});
    uint8_t offset_size;
    struct cursor in =
        dwarf_contribution(file->sections[DEBUG_INFO], file->scanned, &offset_size, &file->scanned);
    if (!in.left)
        file->scanned = UINT64_MAX;
    return true;
}

bool dwarf_unit_start(struct dwarf_file *file, size_t index, uint64_t *offset) {
    while (index >= file->starts.len)
        if (!scan_next(file))
            return false;
    *offset = file->starts.items[index].offset;
    return true;
}

struct dwarf_unit *dwarf_unit_around(struct dwarf_file *file, uint64_t offset) {
    while (file->scanned <= offset && scan_next(file))
        continue;
    size_t after = vec_upper_bound(&file->starts, offset, offset);
    return after ? dwarf_unit_at(file, file->starts.items[after - 1].offset, NULL) : NULL;
}

/* The row of a package's hash table for `id`, counted from 1, or 0. */
static uint32_t package_row(struct span ids, struct span rows, uint64_t id) {
    uint64_t slots = ids.size / 8, mask = slots - 1, step = (id >> 32 & mask) | 1;
    for (uint64_t tried = 0, slot = id & mask; tried < slots;
         tried++, slot = (slot + step) & mask) {
        struct cursor id_in = cursor_at(ids, slot * 8), row_in = cursor_at(rows, slot * 4);
        uint32_t row = cursor_u32(&row_in);
        if (!row || cursor_u64(&id_in) == id)
            return row;
    }
    return 0;
}

static struct dwarf_unit *packaged_unit(struct dwarf_file *file, struct span index, uint64_t id) {
    struct cursor in = cursor_of(index);
    uint16_t version = (uint16_t)cursor_u32(&in);
    uint64_t columns = cursor_u32(&in);
    cursor_skip(&in, 4);
    uint64_t slots = cursor_u32(&in);
    struct span ids = cursor_take(&in, slots * 8), rows = cursor_take(&in, slots * 4);
    struct cursor kinds = cursor_of(cursor_take(&in, columns * 4));
    uint32_t row = package_row(ids, rows, id);
    cursor_skip(&in, (row - 1) * columns * 4);
    struct dwarf_bases bases = {0};
    uint64_t info = 0;
    while (kinds.left) {
        uint32_t kind = cursor_u32(&kinds), offset = cursor_u32(&in);
        if (kind == DW_SECT_INFO)
            info = offset;
        else if (kind == DW_SECT_ABBREV)
            bases.abbrev = offset;
        else if (kind == DW_SECT_STR_OFFSETS)
            bases.str_offsets = offset;
        else if (kind == DW_SECT_RNGLISTS && version >= 5)
            bases.rnglists = offset;
        else if (kind == DW_SECT_LOCLISTS) /* before version 5, of .debug_loc */
            bases.locations = offset;
    }
    return row && !in.failed ? dwarf_unit_at(file, info, &bases) : NULL;
}

static struct dwarf_unit *unit_with_id(struct dwarf_file *file, uint64_t id) {
    struct span index = elf_file_section_bytes(file->elf, ".debug_cu_index");
    if (index.size)
        return packaged_unit(file, index, id);
    uint64_t offset;
    for (size_t i = 0; dwarf_unit_start(file, i, &offset); i++) {
        struct dwarf_unit *unit = dwarf_unit_at(file, offset, NULL);
        if (unit && unit->split_id == id)
            return unit;
    }
    return NULL;
}

struct dwarf_unit *dwarf_split_unit(struct dwarf_file *file, struct dwarf_unit *skeleton) {
    struct dwarf_unit *unit = unit_with_id(file, skeleton->split_id);
    if (!unit || unit->split_id != skeleton->split_id)
        return NULL;
    unit->skeleton = skeleton;
    unit->base_address = skeleton->base_address;
    return unit;
}
