#include "symbols/dwarf/types.h"

#include "base/text.h"

#include <dwarf.h>
#include <inttypes.h>

enum {
    NESTING_LIMIT = 32,
    DIMENSION_LIMIT = 8,
    WORK_LIMIT = 1 << 17, /* entries and elements, for one question */
    NAME_CUT = 256,
    FIELD_LIMIT = 1024,
};

#define SIZE_LIMIT (UINT64_C(1) << 48)

bool dwarf_whole_entry(struct dwarf_ref ref, struct dwarf_entry *entry) {
    if (!ref.unit)
        return false;
    struct dwarf_walk walk = dwarf_walk_from(ref);
    walk.reads_all = true;
    return dwarf_walk_next(&walk, entry) && entry->tag;
}

struct dwarf_ref dwarf_type_of(const struct dwarf_entry *variable) {
    struct dwarf_entry entry = *variable;
    for (int hops = 0; !dwarf_has(&entry, FIELD_TYPE); hops++)
        if (hops == NESTING_LIMIT ||
            !dwarf_whole_entry(dwarf_reference(&entry, FIELD_ORIGIN), &entry))
            return (struct dwarf_ref){0};
    return dwarf_reference(&entry, FIELD_TYPE);
}

/* Looks through typedefs and qualifiers. */
static bool plain_type(struct dwarf_ref ref, struct dwarf_entry *type) {
    for (int hops = 0; hops < NESTING_LIMIT && dwarf_whole_entry(ref, type); hops++) {
        if (type->tag != DW_TAG_typedef && type->tag != DW_TAG_const_type &&
            type->tag != DW_TAG_volatile_type && type->tag != DW_TAG_restrict_type &&
            type->tag != DW_TAG_atomic_type)
            return true;
        ref = dwarf_reference(type, FIELD_TYPE);
    }
    return false;
}

static bool is_pointer(unsigned tag) {
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type;
}

struct dwarf_ref dwarf_pointee(struct dwarf_ref type) {
    struct dwarf_entry pointer, target;
    if (!plain_type(type, &pointer) || !is_pointer(pointer.tag) ||
        !plain_type(dwarf_reference(&pointer, FIELD_TYPE), &target) ||
        dwarf_number(&target, FIELD_BYTE_SIZE) == 1)
        return (struct dwarf_ref){0};
    return dwarf_reference(&pointer, FIELD_TYPE);
}

bool dwarf_is_raw_pointer(struct dwarf_ref type) {
    struct dwarf_entry pointer;
    return plain_type(type, &pointer) && is_pointer(pointer.tag) && !dwarf_pointee(type).unit;
}

/* False if it is absent, or is worked out at run time. */
static bool constant_of(const struct dwarf_entry *entry, enum dwarf_field field, uint64_t *number) {
    uint16_t form = dwarf_has(entry, field) ? entry->values[field].form : 0;
    *number = dwarf_number(entry, field);
    return *number < SIZE_LIMIT &&
           ((form >= DW_FORM_data2 && form <= DW_FORM_data8) || form == DW_FORM_data1 ||
            form == DW_FORM_udata || form == DW_FORM_sdata || form == DW_FORM_implicit_const);
}

struct children {
    struct dwarf_walk walk;
    size_t depth;
};

static struct children children_of(const struct dwarf_entry *parent) {
    struct children children = {dwarf_walk_from(parent->self), parent->has_children};
    struct dwarf_entry itself;
    children.walk.reads_all = true;
    dwarf_walk_next(&children.walk, &itself);
    return children;
}

static bool next_child(struct children *children, size_t *work, struct dwarf_entry *child) {
    while (children->depth && ++*work < WORK_LIMIT && dwarf_walk_next(&children->walk, child)) {
        bool is_direct = children->depth == 1 && child->tag;
        children->depth -= !child->tag;
        children->depth += child->has_children && !dwarf_walk_skip_children(&children->walk, child);
        if (is_direct)
            return true;
    }
    return false;
}

enum {
    LANGUAGE_FORTRAN18 = 0x2d,
    LANGUAGE_ADA2005,
    LANGUAGE_ADA2012,
};

bool dwarf_is_fortran(unsigned language) {
    return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
           language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
           language == DW_LANG_Fortran08 || language == LANGUAGE_FORTRAN18;
}

/* In these, an array's bounds begin at 1 unless it says otherwise. */
static bool counts_from_1(unsigned language) {
    switch (language) {
    case DW_LANG_Ada83:
    case DW_LANG_Ada95:
    case LANGUAGE_ADA2005:
    case LANGUAGE_ADA2012:
    case DW_LANG_Cobol74:
    case DW_LANG_Cobol85:
    case DW_LANG_Julia:
    case DW_LANG_Modula2:
    case DW_LANG_Modula3:
    case DW_LANG_Pascal83:
    case DW_LANG_PLI:
        return true;
    default:
        return dwarf_is_fortran(language);
    }
}

struct shape {
    struct dwarf_entry element; /* no array */
    size_t dimensions;
    uint64_t sizes[DIMENSION_LIMIT + 1]; /* of the whole, of one row, and so on to the element */
};

/* Only arrays that count from 0 in rows, as C's do, have a shape. */
static bool shape_of(struct dwarf_ref ref, size_t *work, struct shape *shape) {
    shape->dimensions = 0;
    for (;; ref = dwarf_reference(&shape->element, FIELD_TYPE)) {
        if (++*work >= WORK_LIMIT || !plain_type(ref, &shape->element))
            return false;
        if (shape->element.tag != DW_TAG_array_type)
            break;
        struct children ranges = children_of(&shape->element);
        for (struct dwarf_entry range; next_child(&ranges, work, &range);) {
            uint64_t *count = &shape->sizes[shape->dimensions];
            if (shape->dimensions++ == DIMENSION_LIMIT || counts_from_1(ref.unit->language))
                return false;
            if (constant_of(&range, FIELD_UPPER_BOUND, count))
                ++*count;
            else if (!constant_of(&range, FIELD_COUNT, count))
                return false;
        }
    }
    uint64_t *sizes = shape->sizes;
    if (!constant_of(&shape->element, FIELD_BYTE_SIZE, &sizes[shape->dimensions]))
        sizes[shape->dimensions] =
            is_pointer(shape->element.tag) ? shape->element.self.unit->format.address_size : 0;
    for (size_t i = shape->dimensions; i--;)
        if (__builtin_mul_overflow(sizes[i], sizes[i + 1], &sizes[i]) || sizes[i] >= SIZE_LIMIT)
            return false;
    return sizes[0];
}

static void add_type_name(struct dwarf_ref ref, int depth, struct buffer *out) {
    struct dwarf_entry type;
    if (depth == NESTING_LIMIT || !dwarf_whole_entry(ref, &type)) {
        buffer_add_text(out, ref.unit ? "?" : "void");
        return;
    }
    const char *name = dwarf_string(&type, FIELD_NAME);
    const char *kind = type.tag == DW_TAG_structure_type ? "struct "
                       : type.tag == DW_TAG_union_type   ? "union "
                                                         : "";
    if (name || !dwarf_has(&type, FIELD_TYPE)) {
        buffer_printf(out, "%s%.*s", kind, NAME_CUT,
                      name                   ? name
                      : is_pointer(type.tag) ? "void *"
                                             : "{...}");
        return;
    }
    add_type_name(dwarf_reference(&type, FIELD_TYPE), depth + 1, out);
    buffer_add_text(out, is_pointer(type.tag) ? " *" : type.tag == DW_TAG_array_type ? "[]" : "");
}

bool dwarf_type_describe(struct dwarf_ref ref, struct arena *arena, struct data_type *type) {
    struct shape shape;
    if (!shape_of(ref, &(size_t){0}, &shape))
        return false;
    AUTO(buffer_free) struct buffer name = {0};
    add_type_name(ref, 0, &name);
    *type = (struct data_type){arena_string(arena, buffer_string(&name)), shape.sizes[0], ref.unit,
                               ref.offset};
    return true;
}

struct field_search {
    uint64_t start, end;
    uint64_t indexed; /* what the indexes in `path` add to an offset */
    struct arena *arena;
    data_field_vec *fields;
    struct buffer path;
    size_t work, depth;
};

static void list_type(struct field_search *listing, struct dwarf_ref type, uint64_t offset);

static void list_leaf(struct field_search *listing, uint64_t offset, uint64_t size,
                      struct dwarf_ref type) {
    if (offset < listing->end && offset + size > listing->start)
        vec_push(
            listing->fields,
            (struct data_field){.path = arena_string(listing->arena, buffer_string(&listing->path)),
                                .offset = offset,
                                .size = size,
                                .first_offset = offset - listing->indexed,
                                .unit = type.unit,
                                .entry = type.offset});
}

static bool member_offset(const struct dwarf_entry *member, uint64_t *offset) {
    if (constant_of(member, FIELD_MEMBER_LOCATION, offset))
        return true;
    struct cursor in = cursor_of(dwarf_block(member, FIELD_MEMBER_LOCATION));
    bool is_plain = cursor_u8(&in) == DW_OP_plus_uconst;
    *offset = cursor_uleb(&in);
    return is_plain && !in.left && *offset < SIZE_LIMIT;
}

/* The older form counts from the top of a word, which is its last byte. */
static bool first_bit(const struct dwarf_entry *member, uint64_t bits, uint64_t *bit) {
    uint64_t offset, size, above;
    if (constant_of(member, FIELD_DATA_BIT_OFFSET, bit))
        return true;
    if (!member_offset(member, &offset) || !constant_of(member, FIELD_BYTE_SIZE, &size) ||
        !constant_of(member, FIELD_BIT_OFFSET, &above) || above + bits > 8 * size)
        return false;
    *bit = 8 * (offset + size) - above - bits;
    return true;
}

static void list_member(struct field_search *listing, const struct dwarf_entry *member,
                        uint64_t base) {
    const char *name = member->tag == DW_TAG_member ? dwarf_string(member, FIELD_NAME) : NULL;
    if (name)
        buffer_printf(&listing->path, "%s%.*s", listing->path.len ? "." : "", NAME_CUT, name);
    uint64_t offset, bit, bits, size;
    bool is_bit_field = constant_of(member, FIELD_BIT_SIZE, &bits);
    if (is_bit_field && first_bit(member, bits, &bit))
        list_leaf(listing, base + bit / 8, (bit % 8 + bits + 7) / 8, (struct dwarf_ref){0});
    else if (member_offset(member, &offset) && !is_bit_field)
        list_type(listing, dwarf_reference(member, FIELD_TYPE), base + offset);
    else if (member_offset(member, &offset) && constant_of(member, FIELD_BYTE_SIZE, &size))
        list_leaf(listing, base + offset, size,
                  (struct dwarf_ref){0}); /* the word that holds the bits */
}

static bool is_atomic(const char *name) {
    return name && (text_starts_with(name, "atomic<") || text_starts_with(name, "__atomic_") ||
                    strcmp(name, "atomic_flag") == 0);
}

static void list_element(struct field_search *listing, const struct dwarf_entry *type,
                         uint64_t offset, uint64_t size) {
    const char *name = dwarf_string(type, FIELD_NAME);
    if ((type->tag != DW_TAG_structure_type && type->tag != DW_TAG_class_type) || is_atomic(name)) {
        list_leaf(listing, offset, size, type->self);
        return;
    }
    size_t length = listing->path.len;
    struct children members = children_of(type);
    for (struct dwarf_entry member; next_child(&members, &listing->work, &member);) {
        if (member.tag == DW_TAG_member || member.tag == DW_TAG_inheritance)
            list_member(listing, &member, offset);
        listing->path.len = length;
    }
}

static void list_rows(struct field_search *listing, const struct shape *shape, size_t dimension,
                      uint64_t offset) {
    if (dimension == shape->dimensions) {
        list_element(listing, &shape->element, offset, shape->sizes[dimension]);
        return;
    }
    size_t length = listing->path.len;
    uint64_t step = shape->sizes[dimension + 1], count = shape->sizes[dimension] / step;
    for (uint64_t i = listing->start > offset ? (listing->start - offset) / step : 0;
         i < count && offset + i * step < listing->end && ++listing->work < WORK_LIMIT; i++) {
        buffer_printf(&listing->path, "[%" PRIu64 "]", i);
        listing->indexed += i * step;
        list_rows(listing, shape, dimension + 1, offset + i * step);
        listing->indexed -= i * step;
        listing->path.len = length;
    }
}

static void list_type(struct field_search *listing, struct dwarf_ref type, uint64_t offset) {
    struct shape shape;
    if (offset >= listing->end || listing->depth == NESTING_LIMIT ||
        listing->fields->len >= FIELD_LIMIT || !shape_of(type, &listing->work, &shape) ||
        offset + shape.sizes[0] <= listing->start)
        return;
    listing->depth++;
    list_rows(listing, &shape, 0, offset);
    listing->depth--;
}

void dwarf_type_fields(struct dwarf_ref type, uint64_t start, uint64_t end, struct arena *arena,
                       data_field_vec *fields) {
    struct field_search listing = {start, end, .arena = arena, .fields = fields};
    list_type(&listing, type, 0);
    buffer_free(&listing.path);
}

bool dwarf_add_array_name(const char *variable, struct dwarf_ref ref, uint64_t offset,
                          struct buffer *name) {
    AUTO(buffer_free) struct buffer path = {0};
    struct dwarf_entry type;
    size_t work = 0;
    for (int depth = 0; depth < NESTING_LIMIT && plain_type(ref, &type); depth++) {
        if (type.tag == DW_TAG_array_type && !offset) {
            buffer_printf(name, "%.*s%s", NAME_CUT, variable, buffer_string(&path));
            return true;
        }
        if (type.tag != DW_TAG_structure_type)
            break;
        const char *component = NULL;
        uint64_t start = 0, at;
        struct children members = children_of(&type);
        for (struct dwarf_entry member; next_child(&members, &work, &member);) {
            if (member.tag != DW_TAG_member || !member_offset(&member, &at) || at < start ||
                at > offset)
                continue;
            start = at;
            component = dwarf_string(&member, FIELD_NAME);
            ref = dwarf_reference(&member, FIELD_TYPE);
        }
        if (!component)
            break;
        buffer_printf(&path, "%%%.*s", NAME_CUT, component);
        offset -= start;
    }
    return false;
}
