/* DWARF's types: their names, sizes and members. Work and nesting are bounded. */
#pragma once

#include "symbols/data/data_names.h"
#include "symbols/dwarf/entry.h"

/* Like dwarf_entry_at, with the fields of every kind of entry. */
bool dwarf_whole_entry(struct dwarf_ref ref, struct dwarf_entry *entry);
/* The type of a variable, which may stand with its declaration. */
struct dwarf_ref dwarf_type_of(const struct dwarf_entry *variable);
/* What a pointer or reference points to; none for any other type, and for void and char. */
struct dwarf_ref dwarf_pointee(struct dwarf_ref type);
/* A pointer to void or to bytes. */
bool dwarf_is_raw_pointer(struct dwarf_ref type);
/* False unless it has a size. */
bool dwarf_type_describe(struct dwarf_ref ref, struct arena *arena, struct data_type *type);
/* Appends the leaves that overlap the range. A union or a std::atomic is one leaf. */
void dwarf_type_fields(struct dwarf_ref type, uint64_t start, uint64_t end, struct arena *arena,
                       data_field_vec *fields);

bool dwarf_is_fortran(unsigned language);
/* If an array, or the descriptor of one, begins at `offset` in a Fortran variable of that type,
 * appends its name, such as "air%heat". */
bool dwarf_add_array_name(const char *variable, struct dwarf_ref type, uint64_t offset,
                          struct buffer *name);
