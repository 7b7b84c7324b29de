#include "symbols/dwarf/variables.h"

#include "symbols/dwarf/types.h"

#include <dwarf.h>

enum {
    WORK_LIMIT = 1 << 20 /* entries and locations, for one question */
};

uint64_t dwarf_variable_address(const struct dwarf_entry *variable) {
    const struct dwarf_unit *unit = variable->self.unit;
    struct cursor in = cursor_of(dwarf_block(variable, FIELD_LOCATION));
    uint8_t operation = cursor_u8(&in);
    bool is_indexed = operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index;
    uint64_t address = operation == DW_OP_addr ? cursor_uint(&in, unit->format.address_size)
                       : is_indexed            ? dwarf_indexed_address(unit, cursor_uleb(&in))
                                               : 0;
    return in.left || in.failed ? 0 : address;
}

struct search {
    uint64_t address;
    size_t work;
};

static struct span in_old_list(struct search *search, const struct dwarf_unit *unit,
                               struct cursor in) {
    uint8_t size = unit->format.address_size;
    for (uint64_t base = unit->base_address; ++search->work < WORK_LIMIT;) {
        uint64_t start = cursor_uint(&in, size), end = cursor_uint(&in, size);
        if (!start && !end)
            break;
        if (start == (size == 8 ? UINT64_MAX : UINT32_MAX)) {
            base = end;
            continue;
        }
        struct span location = cursor_take(&in, cursor_u16(&in));
        if (base + start <= search->address && search->address < base + end)
            return location;
    }
    return (struct span){0};
}

/* GNU's split DWARF 4. Compilers write only this one of its kinds of entry. */
static struct span in_old_split_list(struct search *search, const struct dwarf_unit *unit,
                                     struct cursor in) {
    while (++search->work < WORK_LIMIT && cursor_u8(&in) == DW_LLE_startx_length) {
        uint64_t start = dwarf_indexed_address(unit, cursor_uleb(&in)), length = cursor_u32(&in);
        struct span location = cursor_take(&in, cursor_u16(&in));
        if (search->address - start < length)
            return location;
    }
    return (struct span){0};
}

static struct span in_list(struct search *search, const struct dwarf_unit *unit, struct cursor in) {
    uint8_t size = unit->format.address_size;
    for (uint64_t base = unit->base_address; ++search->work < WORK_LIMIT;) {
        uint8_t kind = cursor_u8(&in);
        if (kind == DW_LLE_end_of_list || kind == DW_LLE_default_location ||
            kind > DW_LLE_start_length)
            break;
        uint64_t start = kind <= DW_LLE_startx_length
                             ? dwarf_indexed_address(unit, cursor_uleb(&in))
                         : kind == DW_LLE_offset_pair ? base + cursor_uleb(&in)
                                                      : cursor_uint(&in, size);
        if (kind == DW_LLE_base_address || kind == DW_LLE_base_addressx) {
            base = start;
            continue;
        }
        uint64_t end = kind == DW_LLE_offset_pair   ? base + cursor_uleb(&in)
                       : kind == DW_LLE_startx_endx ? dwarf_indexed_address(unit, cursor_uleb(&in))
                       : kind == DW_LLE_start_end   ? cursor_uint(&in, size)
                                                    : start + cursor_uleb(&in);
        struct span location = cursor_blob(&in);
        if (start <= search->address && search->address < end)
            return location;
    }
    return (struct span){0};
}

static struct span location_of(struct search *search, const struct dwarf_entry *variable) {
    const struct dwarf_unit *unit = variable->self.unit;
    const struct dwarf_value *value = &variable->values[FIELD_LOCATION];
    if (value->form != DW_FORM_sec_offset && value->form != DW_FORM_loclistx)
        return dwarf_block(variable, FIELD_LOCATION);
    uint64_t offset = value->number;
    if (unit->format.version < 5) {
        struct cursor in = cursor_at(section_bytes(unit->file->sections[DEBUG_LOC]),
                                     unit->bases.locations + offset);
        return unit->skeleton ? in_old_split_list(search, unit, in) : in_old_list(search, unit, in);
    }
    struct span lists = section_bytes(unit->file->sections[DEBUG_LOCLISTS]);
    struct dwarf_entry root;
    if (unit->skeleton && value->form != DW_FORM_loclistx)
        return (struct span){0};
    if (value->form == DW_FORM_loclistx) {
        if (!dwarf_entry_at((struct dwarf_ref){variable->self.unit, unit->root}, &root))
            return (struct span){0};
        uint64_t base =
            unit->skeleton ? unit->bases.locations : dwarf_number(&root, FIELD_LOCLISTS_BASE);
        struct cursor table = cursor_at(lists, base + offset * unit->format.offset_size);
        offset = base + cursor_uint(&table, unit->format.offset_size);
    }
    return in_list(search, unit, cursor_at(lists, offset));
}

static bool scope_holds(struct search *search, const struct dwarf_entry *scope) {
    AUTO_VEC code_range_vec ranges = {0};
    dwarf_add_ranges(scope, &ranges);
    search->work += ranges.len;
    vec_for_each (range, &ranges)
        if (code_range_holds(*range, search->address))
            return true;
    return false;
}

/* Through the variables of a function that are in scope at an address. */
struct scope_walk {
    struct search search;
    struct dwarf_walk walk;
    size_t depth, in_scope; /* so many of the open entries hold the address */
    bool is_whole;          /* it came to the function's end, not to damage or the limit */
};

static struct scope_walk scope_walk_of(struct dwarf_ref function, uint64_t address) {
    struct scope_walk scopes = {.search = {.address = address}, .walk = dwarf_walk_from(function)};
    scopes.walk.reads_all = true;
    return scopes;
}

static bool next_variable(struct scope_walk *scopes, struct dwarf_entry *entry) {
    while (!scopes->is_whole && ++scopes->search.work < WORK_LIMIT &&
           dwarf_walk_next(&scopes->walk, entry) && (scopes->depth || entry->tag)) {
        bool is_in_scope = scopes->depth == scopes->in_scope;
        if (!entry->tag) {
            scopes->depth--;
            scopes->in_scope -= is_in_scope;
        } else if (entry->has_children) {
            scopes->depth++;
            scopes->in_scope += is_in_scope && scope_holds(&scopes->search, entry);
        }
        scopes->is_whole = !scopes->depth;
        if (is_in_scope && dwarf_has(entry, FIELD_LOCATION) &&
            (entry->tag == DW_TAG_variable || entry->tag == DW_TAG_formal_parameter))
            return true;
    }
    return false;
}

static bool is_in(struct search *search, const struct dwarf_entry *entry,
                  struct value_places places) {
    struct cursor in = cursor_of(location_of(search, entry));
    uint8_t operation = cursor_u8(&in);
    bool is_there = operation >= DW_OP_reg0 && operation <= DW_OP_reg31
                        ? places.registers >> (operation - DW_OP_reg0) & 1
                        : places.is_spilled && operation == DW_OP_breg0 + places.base &&
                              cursor_sleb(&in) == places.offset;
    return is_there && !in.left && !in.failed;
}

static bool types_agree(struct dwarf_ref a, struct dwarf_ref b) {
    AUTO(arena_free) struct arena arena = {0};
    struct data_type first, second;
    return dwarf_type_describe(a, &arena, &first) && dwarf_type_describe(b, &arena, &second) &&
           first.size == second.size && strcmp(first.name, second.name) == 0;
}

struct dwarf_ref dwarf_pointee_in(struct dwarf_ref function, uint64_t address,
                                  struct value_places places) {
    struct scope_walk scopes = scope_walk_of(function, address);
    struct dwarf_ref found = {0};
    for (struct dwarf_entry entry; next_variable(&scopes, &entry);) {
        if (!is_in(&scopes.search, &entry, places))
            continue;
        struct dwarf_ref pointee = dwarf_pointee(dwarf_type_of(&entry));
        scopes.search.work += pointee.unit ? WORK_LIMIT / 64 : 0;
        if (pointee.unit && found.unit && !types_agree(found, pointee))
            return (struct dwarf_ref){0};
        found = pointee.unit ? pointee : found;
    }
    return scopes.is_whole ? found : (struct dwarf_ref){0};
}

/* Where in the variable at that location the pointer is. A descriptor that the compiler has taken
 * apart comes in pieces, and an array without one is simply at the pointer. */
static bool offset_of_pointer(struct span location, struct value_places places,
                              struct frame_base frame, uint64_t *offset) {
    struct cursor in = cursor_of(location);
    uint8_t operation = cursor_u8(&in);
    *offset = 0;
    if (operation >= DW_OP_reg0 && operation <= DW_OP_reg31)
        return places.registers >> (operation - DW_OP_reg0) & 1 && cursor_u8(&in) == DW_OP_piece;
    if (operation != DW_OP_fbreg && (operation < DW_OP_breg0 || operation > DW_OP_breg31))
        return false;
    bool is_in_frame = operation == DW_OP_fbreg;
    int base = is_in_frame ? frame.base : operation - DW_OP_breg0;
    uint64_t start = (uint64_t)cursor_sleb(&in) + (is_in_frame ? (uint64_t)frame.offset : 0);
    if (!is_in_frame && !start && !in.left && places.registers >> base & 1)
        return true;
    *offset = (uint64_t)places.offset - start;
    return places.is_spilled && base == places.base && (!in.left || !*offset);
}

static const char *variable_name(struct dwarf_entry entry) {
    bool is_named = dwarf_has(&entry, FIELD_NAME) ||
                    dwarf_whole_entry(dwarf_reference(&entry, FIELD_ORIGIN), &entry);
    return is_named ? dwarf_string(&entry, FIELD_NAME) : NULL;
}

bool dwarf_add_array_in(struct dwarf_ref function, uint64_t address, struct value_places places,
                        struct frame_base frame, struct buffer *name) {
    struct scope_walk scopes = scope_walk_of(function, address);
    for (struct dwarf_entry entry; next_variable(&scopes, &entry);) {
        uint64_t offset;
        if (!offset_of_pointer(location_of(&scopes.search, &entry), places, frame, &offset))
            continue;
        const char *variable = variable_name(entry);
        scopes.search.work += WORK_LIMIT / 1024;
        if (variable && dwarf_add_array_name(variable, dwarf_type_of(&entry), offset, name))
            return true;
    }
    return false;
}
