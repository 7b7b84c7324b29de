/* What an attribute's value stands for: a string, an address, another entry, or ranges of code. */
#include "symbols/dwarf/entry.h"

#include <dwarf.h>

enum {
    RANGE_LIMIT = 1 << 22, /* of one unit or one function */
    REREAD_LIMIT = 64,
    REREAD_ALLOWANCE = 16 << 20,
};

static uint64_t table_entry(struct dwarf_file *file, enum dwarf_section section, uint64_t base,
                            uint64_t index, uint8_t size) {
    struct cursor in = cursor_at(section_bytes(file->sections[section]), base + index * size);
    uint64_t value = cursor_uint(&in, size);
    file->damaged |= in.failed;
    return value;
}

static const char *string_in(struct dwarf_file *file, enum dwarf_section section, uint64_t offset) {
    const char *text = section_string(file->sections[section], offset);
    file->damaged |= !text;
    return text;
}

static struct dwarf_file *supplement_of(struct dwarf_file *file) {
    file->lacks_supplement |= !file->supplement;
    return file->supplement;
}

const char *dwarf_value_string(struct dwarf_unit *unit, const struct dwarf_value *value) {
    struct dwarf_file *file = unit->file;
    switch (value->form) {
    case DW_FORM_string:
        return (const char *)value->bytes;
    case DW_FORM_strp:
        return string_in(file, DEBUG_STR, value->number);
    case DW_FORM_line_strp:
        return string_in(file, DEBUG_LINE_STR, value->number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return supplement_of(file) ? string_in(file->supplement, DEBUG_STR, value->number) : NULL;
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        return string_in(file, DEBUG_STR,
                         table_entry(file, DEBUG_STR_OFFSETS, unit->bases.str_offsets,
                                     value->number, unit->format.offset_size));
    default:
        return NULL;
    }
}

const char *dwarf_string(const struct dwarf_entry *entry, enum dwarf_field field) {
    return dwarf_has(entry, field) ? dwarf_value_string(entry->self.unit, &entry->values[field])
                                   : NULL;
}

struct span dwarf_block(const struct dwarf_entry *entry, enum dwarf_field field) {
    const struct dwarf_value *value = &entry->values[field];
    return dwarf_has(entry, field) && value->bytes
               ? (struct span){value->bytes, (size_t)value->number}
               : (struct span){0};
}

uint64_t dwarf_indexed_address(const struct dwarf_unit *unit, uint64_t index) {
    unit = unit->skeleton ? unit->skeleton : unit;
    return table_entry(unit->file, DEBUG_ADDR, unit->bases.addr, index, unit->format.address_size);
}

static bool is_indexed_address(uint16_t form) {
    return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t dwarf_address(const struct dwarf_entry *entry, enum dwarf_field field) {
    if (dwarf_has(entry, field) && is_indexed_address(entry->values[field].form))
        return dwarf_indexed_address(entry->self.unit, entry->values[field].number);
    return dwarf_number(entry, field);
}

struct dwarf_ref dwarf_reference(const struct dwarf_entry *entry, enum dwarf_field field) {
    if (!dwarf_has(entry, field))
        return (struct dwarf_ref){0};
    struct dwarf_unit *unit = entry->self.unit;
    struct dwarf_file *file = unit->file;
    uint64_t offset = entry->values[field].number;
    switch (entry->values[field].form) {
    case DW_FORM_ref1 ... DW_FORM_ref_udata:
        offset += unit->offset;
        break;
    case DW_FORM_ref_addr:
        if (offset < unit->offset || offset >= unit->end)
            unit = dwarf_unit_around(file, offset);
        break;
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt:
        if (!supplement_of(file))
            return (struct dwarf_ref){0};
        unit = dwarf_unit_around(file->supplement, offset);
        break;
    default:
        return (struct dwarf_ref){0};
    }
    if (unit && offset >= unit->root && offset < unit->end)
        return (struct dwarf_ref){unit, offset};
    file->damaged = true;
    return (struct dwarf_ref){0};
}

/* Linkers put the code that they dropped at 0 or 1, or at the very top. */
static void add_range(code_range_vec *ranges, uint64_t start, uint64_t end) {
    if (start > 1 && start < end)
        vec_push(ranges, (struct code_range){start, end});
}

static void add_old_list(const struct dwarf_unit *unit, struct cursor *in, code_range_vec *ranges) {
    uint8_t size = unit->format.address_size;
    uint64_t base = unit->base_address, top = size == 8 ? UINT64_MAX : UINT32_MAX;
    for (;;) {
        uint64_t start = cursor_uint(in, size), end = cursor_uint(in, size);
        if (!start && !end)
            return;
        if (start == top)
            base = end > 1 ? end : top;
        else if (base != top)
            add_range(ranges, base + start, base + end);
    }
}

static void add_list(const struct dwarf_unit *unit, struct cursor *in, code_range_vec *ranges) {
    uint8_t size = unit->format.address_size;
    uint64_t base = unit->base_address;
    for (bool dropped = false;;) {
        uint8_t kind = cursor_u8(in);
        if (kind > DW_RLE_start_length)
            cursor_fail(in);
        if (kind == DW_RLE_end_of_list || in->failed)
            return;
        uint64_t start = kind <= DW_RLE_startx_length ? dwarf_indexed_address(unit, cursor_uleb(in))
                         : kind == DW_RLE_offset_pair ? base + cursor_uleb(in)
                                                      : cursor_uint(in, size);
        if (kind == DW_RLE_base_address || kind == DW_RLE_base_addressx) {
            base = start;
            dropped = start <= 1 || start == UINT64_MAX;
        } else if (kind == DW_RLE_offset_pair) {
            uint64_t end = base + cursor_uleb(in);
            add_range(ranges, start, dropped ? start : end);
        } else if (kind == DW_RLE_startx_endx) {
            add_range(ranges, start, dwarf_indexed_address(unit, cursor_uleb(in)));
        } else {
            add_range(ranges, start,
                      kind == DW_RLE_start_end ? cursor_uint(in, size) : start + cursor_uleb(in));
        }
    }
}

static bool add_listed(struct dwarf_unit *unit, const struct dwarf_value *value,
                       code_range_vec *ranges) {
    bool is_old = unit->format.version < 5;
    const struct dwarf_unit *skeleton = is_old ? unit->skeleton : NULL;
    struct dwarf_file *file = skeleton ? skeleton->file : unit->file;
    struct span lists = section_bytes(file->sections[is_old ? DEBUG_RANGES : DEBUG_RNGLISTS]);
    if (file->range_bytes_read > REREAD_ALLOWANCE + (uint64_t)lists.size * REREAD_LIMIT)
        return false;
    uint64_t offset = value->number + (skeleton ? skeleton->bases.ranges : 0);
    if (value->form == DW_FORM_rnglistx)
        offset = unit->bases.rnglists + table_entry(file, DEBUG_RNGLISTS, unit->bases.rnglists,
                                                    offset, unit->format.offset_size);
    struct cursor in = cursor_at(lists, offset);
    size_t left = in.left;
    (is_old ? add_old_list : add_list)(unit, &in, ranges);
    file->range_bytes_read += left - in.left;
    return !in.failed;
}

void dwarf_add_ranges(const struct dwarf_entry *entry, code_range_vec *ranges) {
    struct dwarf_unit *unit = entry->self.unit;
    if (ranges->len > RANGE_LIMIT) {
        unit->file->damaged = true;
    } else if (dwarf_has(entry, FIELD_RANGES)) {
        if (!add_listed(unit, &entry->values[FIELD_RANGES], ranges))
            unit->file->damaged = true;
    } else if (dwarf_has(entry, FIELD_LOW_PC) && dwarf_has(entry, FIELD_HIGH_PC)) {
        uint16_t form = entry->values[FIELD_HIGH_PC].form;
        uint64_t start = dwarf_address(entry, FIELD_LOW_PC);
        uint64_t end = dwarf_address(entry, FIELD_HIGH_PC);
        add_range(ranges, start,
                  form == DW_FORM_addr || is_indexed_address(form) ? end : start + end);
    }
}
