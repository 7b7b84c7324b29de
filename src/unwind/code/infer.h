/* Rules from the instructions themselves, for code that the tables do not describe. */
#pragma once

#include "image/layout.h"
#include "unwind/code/instruction.h"
#include "unwind/rule.h"

struct code_place {
    const struct image *image;
    uint64_t address;
    enum instruction_set set;
    bool after_call; /* and so perhaps at the start of the next function */
    uint64_t *work;  /* counts the instructions that are looked at */
};

enum {
    INFER_THOROUGHLY = 1 << 17, /* unrolled numerical kernels have tens of thousands */
};

/* Follows the code, for at most `limit` instructions, to where its function returns. */
bool infer_from_epilogue(const struct code_place *place, unsigned limit, struct rule *rule);
/* Like infer_from_epilogue, for assembly on x86 that calls subroutines without a frame of its own.
 * Compiled code looks like that only after a call that never returns, so each call must be seen to.
 */
bool infer_through_subroutines(const struct code_place *place, struct rule *rule);
/* Like infer_from_epilogue, but takes what follows an indirect jump on x86 for a case of its
 * switch. It may be the next function instead, so only a rule with a frame can be trusted. */
bool infer_through_switches(const struct code_place *place, struct rule *rule);
/* Follows the code to here from `start`, where its function starts. */
bool infer_from_start(const struct code_place *place, uint64_t start, struct rule *rule);
/* Follows the code to here from the nearest prologue: for functions that never return. */
bool infer_from_prologue(const struct code_place *place, struct rule *rule);
/* Likewise for a return address on x86-64, in code that keeps no frame pointer. */
bool infer_from_aligned_start(const struct code_place *place, struct rule *rule);
/* Likewise where functions are not aligned, as with -Os. Ask this first: there, an aligned
 * address within a prologue can pass for a start. */
bool infer_from_packed_start(const struct code_place *place, struct rule *rule);
/* Whether the prologue at `start` points the frame pointer into the stack before `place`. */
bool infer_sets_frame_pointer(const struct code_place *place, uint64_t start);
/* Whether a few instructions, without a jump, lead from here to a trap. */
bool infer_ends_in_trap(const struct code_place *place);
/* Whether this is the straight code at the image's entry point, which has no caller. */
bool infer_is_entry(const struct code_place *place);
