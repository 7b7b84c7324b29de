/* Tells from machine code whether an instruction is part of a loop that only waits for another
 * thread. It needs no symbols, so it works in stripped libraries. The bytes are untrusted. */
#pragma once

#include "symbols/module_symbols.h"

/* Judges the shortest loop through the instruction at `offset` in `bytes`. Knows x86 and AArch64.
 */
enum spin_kind spin_kind_at(const struct arch *arch, struct span bytes, uint64_t offset);
/* Does that for each offset of a module's names, if its binary is at hand. */
void mark_spin_loops(const struct module_symbols *symbols, const struct module_info *module,
                     struct names *names);
