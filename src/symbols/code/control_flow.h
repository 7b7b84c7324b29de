/* Which instruction of a function can follow which, on x86 and AArch64. The bytes are untrusted. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"
#include "base/vec.h"

#define NO_STEP UINT32_MAX

/* An unbroken stretch of a function's code. */
struct code_piece {
    uint64_t address;
    struct span bytes;
};

/* One instruction. */
struct flow_step {
    uint64_t address;
    const uint8_t *bytes;
    uint64_t destination; /* of a direct jump or call; otherwise 0 */
    uint32_t target;      /* the step that it jumps to, or NO_STEP */
    uint32_t jumps_in;    /* how many direct jumps lead here, */
    uint32_t jumper;      /* and one of them */
    uint8_t size;
    bool falls_through; /* to the next step; padding that nothing reaches does not */
    bool is_jump, is_indirect_jump, is_call, is_padding;
    /* Nothing in sight leads here: it is a case of a jump table, or handles an exception. */
    bool is_orphan;
};

struct control_flow {
    VEC(struct flow_step) steps; /* ascending */
    size_t indirect_jumps, orphans;
    /* Some bytes are no instruction, or a jump leads into the midst of one. */
    bool is_doubtful;
};

/* `pieces` ascend and do not overlap. `entry` is where the function begins. Gives no steps for
 * another architecture. */
struct control_flow control_flow_make(const struct arch *arch, const struct code_piece *pieces,
                                      size_t count, uint64_t entry);

static inline void control_flow_free(struct control_flow *flow) {
    vec_free(&flow->steps);
}

/* The step that starts at `address`, or NO_STEP. */
uint32_t control_flow_step_at(const struct control_flow *flow, uint64_t address);
