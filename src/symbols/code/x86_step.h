/* One x86-64 instruction, reduced to the registers and the memory that it uses. */
#pragma once

#include "probes/accesses/site.h"

enum {
    X86_CALLER_SAVED = 0x0f37 /* rax, rdx, rcx, rsi, rdi and r8 to r11 */
};

/* Of the general register that holds a ZydisRegister, or NO_REGISTER. */
int8_t x86_dwarf_number(unsigned part);

/* Sets of general registers have a bit for each DWARF number. */
struct x86_step {
    struct access_site site;
    uint16_t reads, writes; /* `reads` leaves out those that only give the address */
    uint16_t address_registers;
    bool is_branch; /* a conditional one */
    bool leaves;    /* it may go on elsewhere: a branch, a jump, a call or a return */
    bool is_compare, is_call, is_repeated;
    bool clears;     /* its result is 0, whatever it reads */
    bool only_polls; /* it loads, tests, jumps or exchanges, with general registers alone */
};

/* `bytes` begin with the instruction. What does not decode is unclear. */
struct x86_step x86_step_decode(struct span bytes);

/* Only the length of an instruction, and where it jumps to: much quicker. */
struct x86_outline {
    uint8_t length; /* 0 if it does not decode */
    bool jumps;
    int64_t distance; /* from its end */
};

struct x86_outline x86_outline_decode(struct span bytes);

enum move_kind {
    MOVE_OTHER,
    MOVE_SUM,  /* it sets a register to `base` plus `displacement`: a copy, an addition or a lea */
    MOVE_LOAD, /* or to the word at that address */
};

/* An instruction that can carry a pointer into a register. */
struct x86_move {
    enum move_kind kind;
    int8_t base;
    bool is_relative; /* of a load: the displacement counts from the start of the instruction */
    int64_t displacement;
};

struct x86_move x86_move_decode(struct span bytes);
