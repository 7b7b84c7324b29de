/* Machine code as instructions, for every architecture on any host. The bytes are untrusted. */
#pragma once

#include "arch/arch.h"
#include "base/arena.h"
#include "recording/code.h"

enum syntax {
    SYNTAX_ATT,
    SYNTAX_INTEL, /* the choice matters only on x86 */
    SYNTAX_NONE,  /* quicker, where the text is not needed: it may be "" */
};

enum flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* a jump that may not be taken */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_DATA, /* not an instruction: a literal, a table, or bytes that do not decode */
};

enum reference {
    REFERENCE_NONE,
    REFERENCE_CODE,   /* it jumps to or calls `target`, which `operands` leaves out */
    REFERENCE_MEMORY, /* an operand is the memory at `target` */
};

struct instruction {
    uint64_t address, target;
    const char *mnemonic; /* with its prefixes */
    const char *operands;
    uint8_t size;
    enum flow flow;
    enum reference reference;
};

struct disassembly {
    VEC(struct instruction) instructions; /* ascending, and together they cover every byte */
    struct arena arena;
    bool lacks_decoder; /* so all instructions are shown as numbers */
};

/* Fills an empty `disassembly`. On ARM, literals and jump tables are told by the code's marks, or
 * without marks by the instructions that use them. */
void disassemble(const struct arch *arch, const struct machine_code *code, enum syntax syntax,
                 struct disassembly *disassembly);

static inline void disassembly_free(struct disassembly *disassembly) {
    vec_free(&disassembly->instructions);
    arena_free(&disassembly->arena);
}
