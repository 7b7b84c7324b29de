/* Reads from the stack of a wait what it is for, and whose it is. */
#pragma once

#include "analysis/waits/waits.h"

/* Start with the selection. */
struct wait_reader {
    const struct selection *selection;
    struct map traits; /* by function */
};

/* The leaf that tells a sample's cause. False for a sample of running code. */
bool wait_leaf_of(const struct profile *profile, uint32_t stack, struct wait_leaf *leaf);
/* A row without its amounts. `lock` is that of the stack's samples, or NULL. */
struct wait_row wait_row_of_stack(struct wait_reader *reader, uint32_t stack,
                                  const struct lock_info *lock);
