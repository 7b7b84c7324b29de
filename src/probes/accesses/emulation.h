/* Working out what a thread does next, from a sample's registers and stack, without touching the
 * thread. The emulator needs a disassembler, and so comes from a later layer.
 *
 * It computes with general registers alone. Any other result is *unknown*, and so is all that
 * depends on it. At a branch on an unknown value it takes a side that the program was sampled in.
 */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

enum {
    EMULATED_REGISTERS = 16,
    EMULATION_BLOCK = 512, /* memory is asked for in aligned blocks of so many bytes */
    LONGEST_X86_INSTRUCTION = 15,
};

enum code_access {
    CODE_ABSENT,
    CODE_PRESENT,
    CODE_OPAQUE, /* a call to it returns at once, with an unknown result */
};

/* What the emulator may ask about the process. */
struct emulation_source {
    /* Fills `bytes`, with zeros past the end of the code. */
    enum code_access (*read_code)(void *context, uint64_t address,
                                  uint8_t bytes[LONGEST_X86_INSTRUCTION]);
    bool (*read_block)(void *context, uint64_t address, uint8_t bytes[EMULATION_BLOCK]);
    /* The base of the thread's local storage, or 0. */
    uint64_t (*thread_pointer)(void *context);
    bool (*was_sampled)(void *context, uint64_t address);
};

/* One execution of a memory operand. Pushes, pops and thread-local operands are left out. */
struct emulated_access {
    uint64_t instruction, address;
    uint8_t size;
    uint8_t flags; /* of enum access_flag */
    bool has_address;
};

enum emulation_end {
    EMULATION_AT_LIMIT,
    EMULATION_AT_SYSTEM_CALL,
    EMULATION_LOST, /* at a jump to an unknown place, or at an instruction that traps */
};

/* One can serve many runs. Its owner frees `accesses` and `scratch`. */
struct emulation {
    const struct emulation_source *source;
    void *context;
    uint64_t pc, registers[EMULATED_REGISTERS]; /* by DWARF number; a run updates them */
    struct span stack;                          /* from the stack pointer up, as it was sampled */
    uint32_t step_limit;
    bool explores; /* it also tries the sides of undecided branches that were never sampled */
    uint64_t seed; /* for its choices */

    uint32_t steps;           /* 0 if the sample came between a comparison and its branch */
    uint16_t known_registers; /* at the end; a bit for each */
    enum emulation_end end;
    VEC(struct emulated_access) accesses; /* in their order */
    void *scratch;
};

typedef void emulator(struct emulation *emulation);
