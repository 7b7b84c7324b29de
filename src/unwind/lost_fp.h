/* Stacks from a capture that has only the stack pointer and the program counter. */
#pragma once

#include "unwind/unwind.h"

/* As unwind. On x86-64 it works out the missing frame pointer from the prologue of the first
 * function that needs it, and believes that only if the walk then reaches the root. */
struct walk unwind_without_fp(const struct capture *capture, const struct address_space *space,
                              struct rule_cache *cache, struct frame *frames, size_t cap);
