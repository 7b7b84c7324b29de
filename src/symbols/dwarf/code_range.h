/* Stretches of a module's code, by the addresses that its symbols use. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

struct code_range {
    uint64_t start, end; /* `end` is the first address after it */
};

typedef VEC(struct code_range) code_range_vec;

enum code_kind {
    CODE_PLAIN, /* the architecture's usual instructions, or not known */
    CODE_THUMB,
    CODE_DATA, /* a literal pool or a jump table */
};

static inline bool code_range_holds(struct code_range range, uint64_t address) {
    return range.start <= address && address < range.end;
}
