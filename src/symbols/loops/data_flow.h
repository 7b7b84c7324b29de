/* How values change from one iteration of an innermost loop to the next: which addresses move on
 * evenly, and which results feed themselves. The body is taken as one straight run, so where it
 * branches, only what holds on all paths is relied on. */
#pragma once

#include "base/vec.h"
#include "recording/loops.h"
#include "symbols/loops/operation.h"

typedef VEC(struct operation) operation_vec;

struct loop_data_flow {
    uint64_t obstacles, traits, stride; /* as in struct code_loop */
    /* Loads and stores whose addresses change: of whole vectors, and of less. */
    size_t wide_accesses, narrow_accesses;
    uint16_t widest_access_bits;
};

/* `body` is in the order in which it runs. */
struct loop_data_flow loop_data_flow_find(const operation_vec *body, bool branches);
