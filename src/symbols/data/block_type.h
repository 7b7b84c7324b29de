/* The type of a heap block, from the code that allocated it. In doubt there is none. */
#pragma once

#include "base/buffer.h"
#include "symbols/data/data_names.h"
#include "symbols/dwarf/entry.h"

/* What the x86-64 code at `return_address` takes an allocator's result to point to. */
bool block_type_at(struct module_symbols *symbols, uint64_t return_address, struct arena *arena,
                   struct data_type *type);
/* Which Fortran array the code at the return address `address` gives an allocator's result to.
 * Returns the address of a static descriptor; or else 0, and appends the name of any local one. */
uint64_t block_array_at(struct module_symbols *symbols, uint64_t address, struct buffer *local);
/* A pointer to void or to bytes, as from malloc. */
bool function_returns_raw_memory(struct dwarf_ref function);
