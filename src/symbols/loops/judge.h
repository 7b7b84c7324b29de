/* Tells from a loop's instructions whether it works on vectors, and what stands in the way. */
#pragma once

#include "recording/code.h"
#include "recording/loops.h"
#include "symbols/loops/nesting.h"

struct function_flow {
    const struct function_code *code;
    const struct arch *arch;
    struct control_flow flow;
    struct nesting nesting;
};

/* Fills in the form, obstacles, traits, width and stride of loop `number`, and a callee whose name
 * belongs to the code. Knows x86-64 and AArch64; on others every loop is unclear. */
void loop_judge(const struct function_flow *function, uint32_t number, struct code_loop *loop);

/* Whether the step, which is in that loop, can leave it. */
bool step_leaves_loop(const struct function_flow *function, uint32_t number, uint32_t step);
