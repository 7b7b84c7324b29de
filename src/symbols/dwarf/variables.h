/* Where DWARF puts variables: at fixed addresses, and in registers. */
#pragma once

#include "base/buffer.h"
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

/* gfortran counts a function's variables from the canonical frame address, which is this sum. */
struct frame_base {
    int base; /* a register, or negative if it is not known */
    int64_t offset;
};

/* Appends the name of the Fortran array whose pointer to its data is in any of the places. */
bool dwarf_add_array_in(struct dwarf_ref function, uint64_t address, struct value_places places,
                        struct frame_base frame, struct buffer *name);
