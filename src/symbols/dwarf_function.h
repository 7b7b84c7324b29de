/* What a function in DWARF is called, and where it was declared. */
#pragma once

#include "base/buffer.h"
#include "symbols/dwarf_lines.h"
#include "symbols/dwarf_scopes.h"

/* Gathered from an entry and those that it refers to. Any of it may be missing. */
struct dwarf_function {
    const char *name, *linkage_name;
    struct dwarf_ref declaration; /* the entry that stands within its namespace or class */
    const struct source_file *file;
    uint32_t line;
    unsigned language;
};

struct dwarf_function dwarf_function_read(struct dwarf_ref ref);
/* Fills the empty `out` with the one name that a function has both inlined and out of line, if
 * one is known. `symbol` is the best symbol of a copy that is out of line, or NULL. */
void dwarf_function_add_name(const struct dwarf_function *function, const char *symbol,
                             struct buffer *out);
