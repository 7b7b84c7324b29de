/* Where DWARF puts variables: at fixed addresses, and in registers. */
#pragma once

#include "symbols/dwarf/entry.h"

/* The address of a global or static variable, or 0. */
uint64_t dwarf_variable_address(const struct dwarf_entry *variable);

/* Where one value is. Registers have their DWARF numbers. */
struct value_places {
    uint32_t registers; /* a bit for each */
    bool is_spilled;    /* it is also in memory, at `offset` from the register `base` */
    uint8_t base;
    int64_t offset;
};

/* What the function's pointer variables point to that are, at `address`, in any of the places.
 * None if they disagree. */
struct dwarf_ref dwarf_pointee_in(struct dwarf_ref function, uint64_t address,
                                  struct value_places places);
