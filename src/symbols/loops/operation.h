/* What one instruction computes, in terms that x86-64 and AArch64 share. The bytes are untrusted.
 */
#pragma once

#include "base/cursor.h"

/* Registers are numbered from 1, so that `{0}` names none: the general ones, and then those for
 * vectors and floating point. */
enum {
    NO_OPERAND = 0,
    FIRST_GENERAL = 1,
    FIRST_VECTOR = 33,
    REGISTER_END = 65,
    LOADED_OPERAND = REGISTER_END, /* in a sum: what the instruction loads */
};

/* A set of registers. */
static inline uint64_t register_bit(unsigned number) {
    return number - 1 < REGISTER_END - 1 ? UINT64_C(1) << (number - 1) : 0;
}

enum lane_use {
    LANES_NONE,    /* it leaves vector and floating-point registers alone */
    LANES_ONE,     /* arithmetic on one floating-point number */
    LANES_ALL,     /* arithmetic on each element of a vector */
    LANES_EITHER,  /* a move, a shuffle or bitwise logic, which scalar code has too */
    LANES_UNKNOWN, /* cryptography, or what does not decode */
    LANE_USE_COUNT,
};

enum arithmetic {
    ARITHMETIC_OTHER,
    ARITHMETIC_COPY,
    ARITHMETIC_COMPARE,
    ARITHMETIC_ADD,     /* or subtract; also the and, or and xor of integers */
    ARITHMETIC_EXTREME, /* minimum, maximum, or a choice by the flags */
    ARITHMETIC_MULTIPLY,
    ARITHMETIC_MULTIPLY_ADD,
    ARITHMETIC_DIVIDE,
    ARITHMETIC_ROOT,
};

/* base + index * scale + constant, where numbers wrap around. */
struct linear_sum {
    uint8_t base, index;
    uint64_t scale, constant;
};

struct memory_operand {
    bool loads, stores;
    uint16_t size;
    struct linear_sum address;
    struct linear_sum moved_base; /* if it has a base: the instruction sets that to this sum */
};

struct operation {
    uint64_t reads, writes; /* without the registers that only serve `memory` */
    uint64_t addend;        /* with ARITHMETIC_MULTIPLY_ADD: the register that is only added */
    enum lane_use lanes;
    enum arithmetic arithmetic;
    uint16_t vector_bits; /* of its widest register; 0 if that depends on the processor */
    bool is_linear;       /* the result is `sum` */
    struct linear_sum sum;
    struct memory_operand memory;
    bool is_atomic, is_gather;
    /* It reads the register of the first floating-point argument, which also gets the result, and
     * writes all that a callee may change. Only the caller of the decoders sets this. */
    bool is_call;
    bool takes_carry;    /* of an addition before it */
    bool sums_in_order;  /* the elements of a vector, one after the other */
    bool hides_operands; /* the registers above are not all that it uses */
};

/* `bytes` begin with the instruction, which is at `address`. */
struct operation operation_of_x86_64(struct span bytes, uint64_t address);
struct operation operation_of_aarch64(struct span bytes, uint64_t address);
