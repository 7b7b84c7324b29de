/* Finds the loops in a function's control flow, and which lies in which. */
#pragma once

#include "symbols/code/control_flow.h"

struct nested_loop {
    uint32_t header; /* the step that each iteration starts with */
    uint32_t parent; /* 1 + its number, which is lower than this one's; or 0 */
    uint32_t depth;
    bool is_outer;
    /* Those that are in no loop within it: the header first, and each before those that it leads
     * to within one iteration. */
    u32_vec steps;
};

struct nesting {
    VEC(struct nested_loop) loops;
    uint32_t *innermost; /* by step: 1 + the number of its loop, or 0 */
};

/* Where a function has one indirect jump, that is taken to lead to all its orphans. Where it has
 * several, there is no telling which leads where, so loops that go through them are not found. */
struct nesting nesting_find(const struct control_flow *flow);
void nesting_free(struct nesting *nesting);

/* Whether the step, which may be NO_STEP, is in that loop or in one within it. */
bool nesting_holds(const struct nesting *nesting, uint32_t loop, uint32_t step);
