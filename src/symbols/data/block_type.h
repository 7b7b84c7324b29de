/* The type of a heap block, from the code that allocated it. In doubt there is none. */
#pragma once

#include "symbols/data/data_names.h"
#include "symbols/dwarf/entry.h"

/* What the x86-64 code at `return_address` takes an allocator's result to point to. */
bool block_type_at(struct module_symbols *symbols, uint64_t return_address, struct arena *arena,
                   struct data_type *type);
/* A pointer to void or to bytes, as from malloc. */
bool function_returns_raw_memory(struct dwarf_ref function);
