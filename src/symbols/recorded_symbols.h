/* Names that the recording itself holds: those of the kernel and of JITs. */
#pragma once

#include "symbols/module_symbols.h"

/* For each of the ascending `wanted`, the last symbol written that holds it, or NULL. The caller
 * frees the array. */
const struct symbol_info **recorded_symbols_find(const struct recorded_module *module,
                                                 const struct wanted_offset *wanted, size_t count);
/* The tag, as in struct named_function, of one of the module's symbols. */
uint32_t recorded_symbol_tag(const struct recorded_module *module,
                             const struct symbol_info *symbol);
