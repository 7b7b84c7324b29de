/* What one machine instruction does to the stack and to the flow of control. The decoders know
 * the instructions that build and leave frames; of the others they know only the size. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

enum flow {
    FLOW_NEXT,
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_INDIRECT_CALL,
    FLOW_INDIRECT_JUMP, /* a switch or a tail call */
    FLOW_LEAVE,         /* a return, or surely a tail call; on x86, before it pops its address */
    FLOW_STOP,          /* a trap, or no instruction */
};

enum effect_kind {
    EFFECT_SET,      /* number = base + offset */
    EFFECT_LOAD,     /* number = the word at base + offset */
    EFFECT_STORE,    /* the word at base + offset = number */
    EFFECT_CONSTANT, /* number = offset */
    EFFECT_ADD,      /* number += base * offset, where offset is 1 or -1 */
    EFFECT_ALIGN,    /* number &= offset */
    EFFECT_CLOBBER,
};

/* Registers have their DWARF numbers. */
struct effect {
    uint8_t kind, number, base;
    int32_t offset;
};

struct instruction {
    uint8_t size;
    enum flow flow;
    bool is_return; /* FLOW_LEAVE, by RET; set on x86 only */
    bool is_trap;   /* FLOW_STOP, by an instruction that is written to stop a program */
    bool conditional;
    uint8_t conditional_after; /* how many of the next instructions Thumb's IT governs */
    int32_t distance;          /* of a jump or a direct call, from this instruction */
    uint8_t effect_count;
    struct effect effects[18]; /* in order */
};

enum instruction_set {
    SET_X86_64,
    SET_X86,
    SET_A64,
    SET_ARM,
    SET_THUMB,
};

void instruction_decode(enum instruction_set set, struct span code,
                        struct instruction *instruction);

/* The decoders. `instruction` starts as one without effects; `in` fails if the code ends. */
void decode_x86(struct cursor *in, bool is_64_bit, struct instruction *instruction);
void decode_a64(struct cursor *in, struct instruction *instruction);
void decode_arm(struct cursor *in, struct instruction *instruction);
void decode_thumb(struct cursor *in, struct instruction *instruction);

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind,
                                   unsigned number, unsigned base, int32_t offset) {
    instruction->effects[instruction->effect_count++] =
        (struct effect){(uint8_t)kind, (uint8_t)number, (uint8_t)base, offset};
}

static inline void instruction_clobber(struct instruction *instruction, unsigned number) {
    instruction_add(instruction, EFFECT_CLOBBER, number, 0, 0);
}

/* Whether it gives the register `number` the value of `base`, give or take a constant. */
static inline bool instruction_sets_from(const struct instruction *instruction, unsigned number,
                                         unsigned base) {
    const struct effect *effect = instruction->effects;
    return instruction->effect_count == 1 && effect->kind == EFFECT_SET &&
           effect->number == number && effect->base == base;
}

static inline void instruction_branch(struct instruction *instruction, enum flow flow,
                                      bool conditional, int32_t distance) {
    instruction->flow = flow;
    instruction->conditional |= conditional;
    instruction->distance = distance;
}

static inline uint32_t bit_field(uint32_t word, unsigned low, unsigned count) {
    return word >> low & ((1U << count) - 1);
}

static inline int32_t signed_field(uint32_t word, unsigned low, unsigned count) {
    return (int32_t)(word << (32 - low - count)) >> (32 - count);
}
