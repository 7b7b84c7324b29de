/* What encloses what in a DWARF unit: functions around addresses, inlined calls within functions,
 * and namespaces and classes around declarations. */
#pragma once

#include "symbols/dwarf/entry.h"

typedef VEC(struct dwarf_ref) dwarf_ref_vec;

struct inlined_call {
    struct dwarf_ref function;
    uint32_t call_file, call_line;
    uint32_t first_range, range_count;
    uint32_t after; /* the index of the next call that is not within this one */
};

/* One function with code. `{0}` is an empty one. */
struct function_body {
    struct dwarf_ref function;
    size_t own_ranges; /* so many of `ranges`, from the first, are those of the function */
    code_range_vec ranges;
    VEC(struct inlined_call) calls; /* each before those within it */
};

/* Tells the entries of a module's files apart. */
static inline uint64_t dwarf_ref_key(struct dwarf_ref ref) {
    return ((uint64_t)ref.unit->file->number << 40 ^ ref.offset) & INT64_MAX;
}

/* The function whose code holds `address`. The first call indexes the unit. */
struct dwarf_ref dwarf_function_at(struct dwarf_unit *unit, uint64_t address);
/* The entry address of a copy of the abstract `function` that an indexed unit has, or 0. */
uint64_t dwarf_copy_of(const struct dwarf_unit *unit, struct dwarf_ref function);
/* Replaces `scopes` with the entries around `ref`, outermost first, without the unit's own. */
void dwarf_scopes_around(struct dwarf_ref ref, dwarf_ref_vec *scopes);
void unit_index_free(struct unit_index *index);

/* Replaces `body`. */
void function_body_read(struct function_body *body, struct dwarf_ref function);
/* The inlined call directly within `outer` (NULL for the function) that holds `address`, or NULL.
 */
const struct inlined_call *function_body_call_at(const struct function_body *body,
                                                 const struct inlined_call *outer,
                                                 uint64_t address);
void function_body_free(struct function_body *body);
