/* PEBS and IBS name the very instruction that an event happened at. The kernel puts its address in
 * place of the pc, but the other registers are later: from just after that instruction, or from the
 * interrupt that followed. Unwinding from the one with the others would invent callers. */
#pragma once

#include "unwind/unwind.h"

/* Like unwind(), for a capture whose `pc` is such an instruction. `interrupt` is where the
 * interrupt came, or 0 if that is not known. The leaf is always the instruction; where its callers
 * cannot be proven, it stands alone, as STACK_MOVED_ON. */
struct walk unwind_precise(const struct capture *capture, uint64_t interrupt,
                           const struct address_space *space, struct rule_cache *cache,
                           struct frame *frames, size_t cap);

/* Turns the stack of the interrupt into that of `leaf`, which ran a little earlier: in the same
 * function, in one that has since called on, or in one that has since returned. False, and nothing
 * changed, if it is none of these. */
bool precise_adopt(struct frame leaf, struct frame *frames, size_t cap, struct walk *walk);
