/* The tables of the exception-handling ABI for 32-bit ARM. They hold only between a function's
 * prologue and its epilogue. */
#pragma once

#include "image/layout.h"
#include "unwind/rule.h"

/* False where the tables say nothing, or that the code cannot be unwound. */
bool arm_index_rule(const struct image *image, uint64_t address, struct rule *rule);
