/* The entries of a DWARF unit, and those of their attributes that naming code and data needs. */
#pragma once

#include "symbols/dwarf/file.h"

enum dwarf_field {
    FIELD_SIBLING,
    FIELD_NAME,
    FIELD_LINKAGE_NAME,
    FIELD_LOW_PC,
    FIELD_HIGH_PC,
    FIELD_RANGES,
    FIELD_ORIGIN, /* an abstract origin or a specification */
    FIELD_DECL_FILE,
    FIELD_DECL_LINE,
    FIELD_EXTERNAL,
    FIELD_CALL_FILE,
    FIELD_CALL_LINE,
    FIELD_LANGUAGE,
    FIELD_FOLDER,
    FIELD_LINES,
    FIELD_STR_OFFSETS_BASE,
    FIELD_ADDR_BASE,
    FIELD_RNGLISTS_BASE,
    FIELD_RANGES_BASE,
    FIELD_SPLIT_NAME,
    FIELD_SPLIT_ID,
    FIELD_TYPE,
    FIELD_BYTE_SIZE,
    FIELD_MEMBER_LOCATION,
    FIELD_BIT_SIZE,
    FIELD_BIT_OFFSET,
    FIELD_DATA_BIT_OFFSET,
    FIELD_COUNT,
    FIELD_UPPER_BOUND,
    FIELD_LOCATION,
    FIELD_LOCLISTS_BASE,
    FIELD_OTHER,
};

struct dwarf_value {
    uint64_t number;
    const uint8_t *bytes; /* of a string, a checksum or a block that stands in place */
    uint16_t form;
};

struct dwarf_ref {
    struct dwarf_unit *unit; /* NULL for none */
    uint64_t offset;
};

struct dwarf_entry {
    struct dwarf_ref self;
    unsigned tag; /* 0 ends a list of children */
    bool has_children;
    uint32_t fields; /* a bit for each of `values` that is set */
    struct dwarf_value values[FIELD_OTHER + 1];
};

/* Reads the entries of a unit in the order of the file. */
struct dwarf_walk {
    struct dwarf_unit *unit;
    struct cursor in;
    bool reads_all; /* every kind of entry gets its fields */
};

struct dwarf_walk dwarf_walk_from(struct dwarf_ref start);
/* False at the end of the unit, or at damage. Only units, functions, inlined calls and scopes with
 * children get their fields: the rest is passed over quickly. */
bool dwarf_walk_next(struct dwarf_walk *walk, struct dwarf_entry *entry);
/* Jumps over the children of the entry that was just read, if it tells where they end. */
bool dwarf_walk_skip_children(struct dwarf_walk *walk, const struct dwarf_entry *entry);
bool dwarf_entry_at(struct dwarf_ref ref, struct dwarf_entry *entry);

static inline bool dwarf_has(const struct dwarf_entry *entry, enum dwarf_field field) {
    return entry->fields >> field & 1;
}

/* A field that is absent or damaged gives 0 or NULL. */
static inline uint64_t dwarf_number(const struct dwarf_entry *entry, enum dwarf_field field) {
    return dwarf_has(entry, field) ? entry->values[field].number : 0;
}
uint64_t dwarf_address(const struct dwarf_entry *entry, enum dwarf_field field);
const char *dwarf_string(const struct dwarf_entry *entry, enum dwarf_field field);
struct dwarf_ref dwarf_reference(const struct dwarf_entry *entry, enum dwarf_field field);
struct span dwarf_block(const struct dwarf_entry *entry, enum dwarf_field field);
uint64_t dwarf_indexed_address(const struct dwarf_unit *unit, uint64_t index);
/* Appends the entry's code, in the order of the file. */
void dwarf_add_ranges(const struct dwarf_entry *entry, code_range_vec *ranges);

/* For line tables, which hold values too. An unknown form fails the cursor. */
void dwarf_read_value(struct cursor *in, struct dwarf_format format, uint64_t form,
                      struct dwarf_value *value);
const char *dwarf_value_string(struct dwarf_unit *unit, const struct dwarf_value *value);

void abbrev_table_free(struct abbrev_table *table);
