/* From addresses to what owns them. `{0}` is an empty index. */
#pragma once

#include "symbols/dwarf/code_range.h"

struct owned_range {
    uint64_t start, end, owner;
};

typedef VEC(struct owned_range) range_index;

/* Adds each of `ranges` for `owner`. Sort after the last. */
void range_index_add(range_index *index, const code_range_vec *ranges, uint64_t owner);
void range_index_sort(range_index *index);
/* Of the ranges that hold `address`, the one that starts last, or NULL. */
const struct owned_range *range_index_find(const range_index *index, uint64_t address);
