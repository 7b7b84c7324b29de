#include "symbols/dwarf/entry.h"

#include <dwarf.h>

enum {
    ATTRIBUTE_LIMIT = 255,
    REREAD_LIMIT = 8,
    VARIABLE_SIZE = -1,
};

struct attribute {
    uint16_t form;
    uint8_t field;
    int8_t size;
    uint32_t constant; /* of DW_FORM_implicit_const; nothing that we read is larger */
};

/* The layout that entries with one code share. */
struct abbrev {
    uint16_t tag;
    bool has_children;
    bool wanted;
    int32_t size; /* of all the attributes */
    uint32_t first, count;
};

/* Parsed only as far as the codes that were asked for. */
struct abbrev_table {
    struct cursor rest;
    VEC(struct abbrev) abbrevs;
    VEC(struct attribute) attributes;
    size_t in_order;      /* so many have their index + 1 as their code */
    struct map irregular; /* the indexes of the others, by code */
};

static enum dwarf_field field_of(uint64_t attribute) {
    switch (attribute) {
    case DW_AT_sibling:
        return FIELD_SIBLING;
    case DW_AT_name:
        return FIELD_NAME;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        return FIELD_LINKAGE_NAME;
    case DW_AT_low_pc:
        return FIELD_LOW_PC;
    case DW_AT_high_pc:
        return FIELD_HIGH_PC;
    case DW_AT_ranges:
        return FIELD_RANGES;
    case DW_AT_abstract_origin:
    case DW_AT_specification:
        return FIELD_ORIGIN;
    case DW_AT_decl_file:
        return FIELD_DECL_FILE;
    case DW_AT_decl_line:
        return FIELD_DECL_LINE;
    case DW_AT_external:
        return FIELD_EXTERNAL;
    case DW_AT_call_file:
        return FIELD_CALL_FILE;
    case DW_AT_call_line:
        return FIELD_CALL_LINE;
    case DW_AT_language:
        return FIELD_LANGUAGE;
    case DW_AT_comp_dir:
        return FIELD_FOLDER;
    case DW_AT_stmt_list:
        return FIELD_LINES;
    case DW_AT_str_offsets_base:
        return FIELD_STR_OFFSETS_BASE;
    case DW_AT_addr_base:
    case DW_AT_GNU_addr_base:
        return FIELD_ADDR_BASE;
    case DW_AT_rnglists_base:
        return FIELD_RNGLISTS_BASE;
    case DW_AT_GNU_ranges_base:
        return FIELD_RANGES_BASE;
    case DW_AT_dwo_name:
    case DW_AT_GNU_dwo_name:
        return FIELD_SPLIT_NAME;
    case DW_AT_GNU_dwo_id:
        return FIELD_SPLIT_ID;
    case DW_AT_type:
        return FIELD_TYPE;
    case DW_AT_byte_size:
        return FIELD_BYTE_SIZE;
    case DW_AT_data_member_location:
        return FIELD_MEMBER_LOCATION;
    case DW_AT_bit_offset:
        return FIELD_BIT_OFFSET;
    case DW_AT_bit_size:
        return FIELD_BIT_SIZE;
    case DW_AT_data_bit_offset:
        return FIELD_DATA_BIT_OFFSET;
    case DW_AT_count:
        return FIELD_COUNT;
    case DW_AT_upper_bound:
        return FIELD_UPPER_BOUND;
    case DW_AT_location:
        return FIELD_LOCATION;
    case DW_AT_loclists_base:
        return FIELD_LOCLISTS_BASE;
    default:
        return FIELD_OTHER;
    }
}

static int form_size(uint64_t form, struct dwarf_format format) {
    static const uint8_t fixed[] = {
        [DW_FORM_data1] = 1,    [DW_FORM_data2] = 2,    [DW_FORM_data4] = 4,
        [DW_FORM_data8] = 8,    [DW_FORM_ref1] = 1,     [DW_FORM_ref2] = 2,
        [DW_FORM_ref4] = 4,     [DW_FORM_ref8] = 8,     [DW_FORM_strx1] = 1,
        [DW_FORM_strx2] = 2,    [DW_FORM_strx3] = 3,    [DW_FORM_strx4] = 4,
        [DW_FORM_addrx1] = 1,   [DW_FORM_addrx2] = 2,   [DW_FORM_addrx3] = 3,
        [DW_FORM_addrx4] = 4,   [DW_FORM_flag] = 1,     [DW_FORM_ref_sig8] = 8,
        [DW_FORM_ref_sup4] = 4, [DW_FORM_ref_sup8] = 8,
    };
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_addr:
        return format.address_size;
    case DW_FORM_ref_addr:
        return format.version == 2 ? format.address_size : format.offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return format.offset_size;
    default:
        return form < ARRAY_LEN(fixed) && fixed[form] ? fixed[form] : VARIABLE_SIZE;
    }
}

static void take_block(struct cursor *in, uint64_t size, struct dwarf_value *value) {
    struct span block = cursor_take(in, size);
    value->bytes = block.data;
    value->number = block.size;
}

void dwarf_read_value(struct cursor *in, struct dwarf_format format, uint64_t form,
                      struct dwarf_value *value) {
    if (form == DW_FORM_indirect)
        form = cursor_uleb(in);
    *value = (struct dwarf_value){.form = (uint16_t)form};
    switch (form) {
    case DW_FORM_string:
        value->bytes = (const uint8_t *)cursor_string(in);
        break;
    case DW_FORM_data16:
        value->bytes = cursor_take(in, 16).data;
        break;
    case DW_FORM_sdata:
        value->number = (uint64_t)cursor_sleb(in);
        break;
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        value->number = cursor_uleb(in);
        break;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        take_block(in, cursor_uleb(in), value);
        break;
    case DW_FORM_block1:
        take_block(in, cursor_u8(in), value);
        break;
    case DW_FORM_block2:
        take_block(in, cursor_u16(in), value);
        break;
    case DW_FORM_block4:
        take_block(in, cursor_u32(in), value);
        break;
    default:
        if (form_size(form, format) == VARIABLE_SIZE)
            cursor_fail(in);
        else
            value->number = cursor_uint(in, (size_t)form_size(form, format));
    }
}

static bool parse_abbrev(struct abbrev_table *table, struct dwarf_format format) {
    struct cursor *in = &table->rest;
    uint64_t code = cursor_uleb(in);
    struct abbrev abbrev = {.tag = (uint16_t)cursor_uleb(in),
                            .first = (uint32_t)table->attributes.len};
    abbrev.has_children = cursor_u8(in);
    abbrev.wanted = abbrev.has_children || abbrev.tag == DW_TAG_subprogram ||
                    abbrev.tag == DW_TAG_inlined_subroutine || abbrev.tag == DW_TAG_compile_unit ||
                    abbrev.tag == DW_TAG_skeleton_unit || abbrev.tag == DW_TAG_partial_unit;
    for (; code && abbrev.count < ATTRIBUTE_LIMIT; abbrev.count++) {
        uint64_t name = cursor_uleb(in), form = cursor_uleb(in);
        if (!name && !form)
            break;
        int size = form_size(form, format);
        uint32_t constant = form == DW_FORM_implicit_const ? (uint32_t)cursor_sleb(in) : 0;
        vec_push(&table->attributes, (struct attribute){(uint16_t)form, (uint8_t)field_of(name),
                                                        (int8_t)size, constant});
        abbrev.size = size < 0 || abbrev.size < 0 ? VARIABLE_SIZE : abbrev.size + size;
    }
    if (!code || code == MAP_NO_KEY || !abbrev.tag || in->failed ||
        abbrev.count == ATTRIBUTE_LIMIT) {
        cursor_fail(in);
        return false;
    }
    if (code == table->abbrevs.len + 1 && table->in_order == table->abbrevs.len)
        table->in_order++;
    else
        map_insert(&table->irregular, code, NULL)->value = table->abbrevs.len;
    vec_push(&table->abbrevs, abbrev);
    return true;
}

static const struct abbrev *find_abbrev(struct dwarf_unit *unit, uint64_t code) {
    struct abbrev_table *table = unit->abbrevs;
    struct dwarf_file *file = unit->file;
    for (;;) {
        if (code <= table->in_order)
            return &table->abbrevs.items[code - 1];
        const struct map_entry *entry = map_find(&table->irregular, code);
        if (entry)
            return &table->abbrevs.items[entry->value];
        size_t left = table->rest.left;
        if (file->abbrev_bytes_read / REREAD_LIMIT > file->sections[DEBUG_ABBREV]->size ||
            !parse_abbrev(table, unit->format))
            return NULL;
        file->abbrev_bytes_read += left - table->rest.left;
    }
}

void abbrev_table_free(struct abbrev_table *table) {
    vec_free(&table->abbrevs);
    vec_free(&table->attributes);
    map_free(&table->irregular);
}

static struct abbrev_table *abbrev_table_of(const struct dwarf_unit *unit) {
    struct dwarf_file *file = unit->file;
    bool added;
    struct abbrev_table *table =
        dict_insert(&file->abbrevs, &added, KEY_NUMBERS(unit->bases.abbrev),
                    key_bytes(&unit->format, sizeof unit->format));
    if (added)
        table->rest = cursor_at(section_bytes(file->sections[DEBUG_ABBREV]), unit->bases.abbrev);
    return table;
}

struct dwarf_walk dwarf_walk_from(struct dwarf_ref start) {
    if (!start.unit->abbrevs)
        start.unit->abbrevs = abbrev_table_of(start.unit);
    return (struct dwarf_walk){start.unit, cursor_at(start.unit->bytes, start.offset)};
}

static void read_attributes(struct dwarf_walk *walk, const struct abbrev *abbrev,
                            struct dwarf_entry *entry) {
    for (uint32_t i = 0; i < abbrev->count; i++) {
        const struct attribute *attribute =
            &walk->unit->abbrevs->attributes.items[abbrev->first + i];
        struct dwarf_value *value = &entry->values[attribute->field];
        if (attribute->size == VARIABLE_SIZE) {
            dwarf_read_value(&walk->in, walk->unit->format, attribute->form, value);
        } else if (attribute->field == FIELD_OTHER || !(abbrev->wanted || walk->reads_all)) {
            cursor_skip(&walk->in, (uint64_t)attribute->size);
            continue;
        } else {
            uint64_t number = attribute->size == 4 ? cursor_u32(&walk->in)
                              : attribute->size == 1
                                  ? cursor_u8(&walk->in)
                                  : cursor_uint(&walk->in, (size_t)attribute->size);
            *value = (struct dwarf_value){number + attribute->constant, NULL, attribute->form};
        }
        entry->fields |= 1U << attribute->field;
    }
}

bool dwarf_walk_next(struct dwarf_walk *walk, struct dwarf_entry *entry) {
    if (!walk->in.left)
        return false;
    entry->self = (struct dwarf_ref){walk->unit, walk->unit->end - walk->in.left};
    entry->tag = entry->fields = 0;
    entry->has_children = false;
    uint64_t code = cursor_uleb(&walk->in);
    const struct abbrev *abbrev = code ? find_abbrev(walk->unit, code) : NULL;
    if (abbrev) {
        entry->tag = abbrev->tag;
        entry->has_children = abbrev->has_children;
        if (abbrev->wanted || walk->reads_all || abbrev->size == VARIABLE_SIZE)
            read_attributes(walk, abbrev, entry);
        else
            cursor_skip(&walk->in, (uint64_t)abbrev->size);
    } else if (code) {
        cursor_fail(&walk->in);
    }
    walk->unit->file->damaged |= walk->in.failed;
    return !walk->in.failed;
}

bool dwarf_walk_skip_children(struct dwarf_walk *walk, const struct dwarf_entry *entry) {
    if (!dwarf_has(entry, FIELD_SIBLING))
        return false;
    struct dwarf_ref sibling = dwarf_reference(entry, FIELD_SIBLING);
    uint64_t here = walk->unit->end - walk->in.left;
    if (sibling.unit != walk->unit || sibling.offset < here)
        return false;
    cursor_skip(&walk->in, sibling.offset - here);
    return true;
}

bool dwarf_entry_at(struct dwarf_ref ref, struct dwarf_entry *entry) {
    if (!ref.unit)
        return false;
    struct dwarf_walk walk = dwarf_walk_from(ref);
    return dwarf_walk_next(&walk, entry) && entry->tag;
}
