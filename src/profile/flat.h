/* Flat profiles: one row for each key that has samples. */
#pragma once

#include "profile/tree.h"

struct flat_row {
    uint32_t key;
    bool inlined;        /* in every sample */
    struct amount self;  /* where it was the leaf */
    struct amount total; /* where it was anywhere in the stack; recursion counts once */
};

/* Heaviest first: by self, then by total. */
typedef VEC(struct flat_row) flat_vec;

/* The caller frees the rows. */
ERROR_RESULT struct error *flat_make(const struct selection *selection,
                                     const struct grouping *grouping, flat_vec *rows);
/* The same for a grouping of code, where the stacks_in_call_order are at hand. */
ERROR_RESULT struct error *flat_of_entries(const struct selection *selection,
                                           const struct grouping *code,
                                           const stack_amount_vec *entries, flat_vec *rows);
/* Only the rows that have self, and without their totals, which is much quicker. */
flat_vec flat_of_leaves(const struct selection *selection, const struct grouping *code);
void flat_sort_by_total(flat_vec *rows);
