/* Rules from the table that Go's runtime walks its own stacks by. */
#pragma once

#include "unwind/code/infer.h"

/* `place` is within the call, or at the interrupted instruction. Gives the function's `start` too.
 * False outside Go's code. */
bool go_rule(const struct code_place *place, struct rule *rule, uint64_t *start);
/* Whether the runtime makes this a return address without a call, as it does with `goexit`. */
bool go_plants(const struct image *image, uint64_t address);
/* If `closure` is in a function literal: a frame in the function that the literal stands in. */
bool go_closure_parent(const struct frame *closure, struct frame *parent);
