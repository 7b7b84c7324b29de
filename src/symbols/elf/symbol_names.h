/* What the function of a symbol is called, and what tells it from others of that name. */
#pragma once

#include "base/buffer.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/location.h"

/* Appends `name`, which `table` defines or imports, as its source has it. The scheme of Ada,
 * Pascal, OCaml or Haskell is undone only if the table shows that the module has code in that
 * language. */
void symbol_name_add(struct symbol_table *table, const char *name, struct buffer *out);
/* Likewise for a symbol, which may tell its source file. */
void symbol_add_own_name(struct symbol_table *table, const struct symbol *symbol,
                         struct buffer *out);
/* Sets the `tag` and `unit` of a place in the function of `symbol`. Its clones get the same. */
void symbol_identify(struct symbol_table *table, const struct symbol *symbol,
                     struct source_place *place);
/* If several functions were folded into the code at `start`, appends the name of each but `known`,
 * sorted, with a newline after it. The aliases of one function do not count. */
void symbol_add_folded_names(struct symbol_table *table, uint64_t start, const char *known,
                             struct buffer *out);
