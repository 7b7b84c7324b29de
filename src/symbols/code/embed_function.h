/* Takes from a binary all that annotating one of its functions needs. */
#pragma once

#include "recording/code.h"
#include "symbols/module_symbols.h"

/* The unbroken stretch of a function's code that holds `offset`, as offsets. False if nothing tells
 * where that begins and ends. */
bool function_code_locate(struct module_symbols *symbols, const struct recorded_module *module,
                          uint64_t offset, struct code_range *offsets);
/* NULL if the binary is not at hand, its architecture is unknown, or the code is past
 * CODE_SIZE_LIMIT. */
struct function_code *function_code_read(struct module_symbols *symbols,
                                         const struct recording *recording,
                                         const struct recorded_module *module,
                                         struct code_range offsets);
