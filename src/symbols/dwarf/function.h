/* What a function in DWARF is called, and where it was declared. */
#pragma once

#include "base/buffer.h"
#include "symbols/dwarf/lines.h"
#include "symbols/dwarf/scopes.h"
#include "symbols/elf/symbol_table.h"

/* Gathered from an entry and those that it refers to. Any of it may be missing. */
struct dwarf_function {
    const char *name, *linkage_name;
    struct dwarf_ref declaration; /* the entry that stands within its namespace or class */
    const struct source_file *file;
    uint32_t line;
    unsigned language;
    bool is_external; /* other source files can refer to it */
};

struct dwarf_function dwarf_function_read(struct dwarf_ref ref);
/* Fills the empty `out` with the one name that a function has both inlined and out of line, if
 * one is known. `symbol` is the best symbol in `table` of a copy that is out of line, or NULL.
 * Returns the linkage name or symbol that the name was made from, if any. */
const char *dwarf_function_add_name(const struct dwarf_function *function,
                                    struct symbol_table *table, const struct symbol *symbol,
                                    struct buffer *out);
