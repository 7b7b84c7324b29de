/* What the first argument of a call points into, from the x86-64 code before it and the variables
 * that DWARF puts in registers. In doubt there is no answer. */
#pragma once

#include "symbols/data/data_names.h"

/* Of the types that the argument is known to lie in, the largest: a structure and not its member.
 */
bool argument_type_at(struct module_symbols *symbols, struct data_names *names,
                      uint64_t return_address, struct arena *arena, struct data_touch *touch);
