/* Where DWARF puts variables: at fixed addresses, and in registers. */
#pragma once

#include "symbols/dwarf_entry.h"

/* The address of a global or static variable, or 0. */
uint64_t dwarf_variable_address(const struct dwarf_entry *variable);
/* What the function's pointer variables point to that are, at `address`, in any of `registers`,
 * which has a bit for each DWARF number. None if they disagree. */
struct dwarf_ref dwarf_pointee_in(struct dwarf_ref function, uint64_t address, uint32_t registers);
