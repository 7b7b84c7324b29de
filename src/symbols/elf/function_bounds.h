/* Where functions start and end in code that no table describes, as hand-written assembly often
 * is. It is worked out from returns, branches and calls, so it is an estimate. */
#pragma once

#include "symbols/elf/symbol_table.h"

/* `{0}` is one that has read nothing yet. */
struct function_bounds {
    struct map
        windows; /* a code_range_vec of functions, by the start of each stretch that was read */
};

/* The function around `address`, which the unwind tables of `image` do not cover. False for
 * padding, and on 32-bit ARM, where code cannot be decoded without symbols. */
bool function_bounds_find(struct function_bounds *bounds, const struct elf_file *binary,
                          struct image *image, const struct symbol_table *symbols, uint64_t address,
                          struct code_range *function);
void function_bounds_free(struct function_bounds *bounds);
