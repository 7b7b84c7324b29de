/* Runs x86-64 code ahead of a frame, on its registers and the copy of its stack, to see where the
 * code has its return address. HotSpot has no unwind tables, and gives the size of a frame only for
 * the time that the frame is complete.
 *
 * Only moves between registers and the stack have an effect. A condition is taken to be false
 * first, and to be true once that path has ended; all paths agree on the way out. */
#pragma once

#include "unwind/code/instruction.h"
#include "unwind/walker.h"

/* DWARF numbers. */
enum x86_register {
    RAX = 0,
    RDX = 1,
    RBX = 3,
    RBP = 6,
    RSP = 7,
    R13 = 13,
    X86_REGISTERS = 16,
};

enum {
    STORE_LIMIT = 24,
    BRANCH_LIMIT = 16,
    TARGET_LIMIT = 256,
};

/* No value that matters is 0, so that stands for one that is not known. */
struct machine {
    uint64_t pc;
    uint64_t registers[X86_REGISTERS];
    unsigned steady; /* instructions since the stack pointer last changed */
    unsigned store_count;
    struct {
        uint64_t address, value;
    } stores[STORE_LIMIT];
};

struct emulator {
    struct walker *walker;
    struct span code;
    uint64_t code_start;
    unsigned budget; /* of instructions */
    struct machine machine;
    struct instruction next; /* at `machine.pc`; it has not been run */
    bool has_started;
    /* The latest of the branches that are still to be taken, in a ring. */
    struct machine branches[BRANCH_LIMIT];
    unsigned branch_end, branch_count;
    uint64_t targets[TARGET_LIMIT]; /* of the jumps that were taken */
    unsigned target_count;
};

void emulator_start(struct emulator *emulator, struct walker *walker, struct span code,
                    uint64_t code_start, unsigned budget);
/* Moves on to the next instruction of this path or of another. False if there is none. */
bool emulator_advance(struct emulator *emulator);

/* The word at an address of the stack, or 0. */
uint64_t emulator_load(const struct emulator *emulator, uint64_t address);
/* Whether the next instruction is a jump to a fixed address outside the code. */
bool emulator_jumps_out(const struct emulator *emulator);
/* Whether it is a jump to where this run has jumped before. */
bool emulator_loops(const struct emulator *emulator);
/* The register that holds the target of the next instruction, or X86_REGISTERS. */
unsigned emulator_jump_register(const struct emulator *emulator);
