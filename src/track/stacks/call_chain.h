/* The user side of a stack that the kernel walked itself, by frame pointers. */
#pragma once

#include "track/stacks/sample_stack.h"

struct user_chain {
    uint64_t pc;         /* where the thread left user code, or 0 if the chain has no user side */
    struct span callers; /* return addresses, as in struct capture */
    bool is_deferred;    /* it comes in a later record */
};

struct user_chain call_chain_user_side(const struct perf_sample *sample);
/* Adds its frames after the kernel's, for a sample that has nothing better. The stack is whole only
 * if unwind tables say that its last frame is a root. */
void call_chain_walk(struct sample_stack *stack, size_t chain_limit);
