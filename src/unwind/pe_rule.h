/* Rules from the unwind codes of Windows for x86-64, which .pdata points at. */
#pragma once

#include "unwind/code/infer.h"

/* `function` is the entry that holds the instruction at `place`, or the call that ends there. */
struct rule pe_rule(const struct code_place *place, const struct pe_function *function);
/* For code without an entry, which by Windows' conventions has no frame. */
struct rule pe_leaf_rule(const struct arch *arch);
