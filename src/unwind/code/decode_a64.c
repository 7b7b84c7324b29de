#include "unwind/code/instruction.h"

enum {
    LR = 30,
    SP = 31, /* or the zero register, as data */
};

enum indexing {
    INDEX_AFTER = 1,
    INDEX_BEFORE = 3,
};

static void transfer(struct instruction *out, uint32_t word, unsigned number, int32_t offset) {
    if (number != SP)
        instruction_add(out, word >> 22 & 1 ? EFFECT_LOAD : EFFECT_STORE, number,
                        bit_field(word, 5, 5), offset);
}

static void write_back(struct instruction *out, uint32_t word, unsigned indexing, int32_t offset) {
    if (indexing == INDEX_AFTER || indexing == INDEX_BEFORE)
        instruction_add(out, EFFECT_SET, bit_field(word, 5, 5), bit_field(word, 5, 5), offset);
}

static void describe_pair(uint32_t word, struct instruction *out) {
    unsigned indexing = bit_field(word, 23, 2), size = word >> 30;
    bool vector = word >> 26 & 1;
    int32_t offset = signed_field(word, 15, 7) * (4 << (vector ? size : size / 2));
    if (!vector && size == 2) {
        int32_t first = indexing == INDEX_AFTER ? 0 : offset;
        transfer(out, word, bit_field(word, 0, 5), first);
        transfer(out, word, bit_field(word, 10, 5), first + 8);
    }
    write_back(out, word, indexing, offset);
}

static void describe_indexed(uint32_t word, struct instruction *out) {
    unsigned indexing = bit_field(word, 10, 2);
    int32_t offset = signed_field(word, 12, 9);
    if ((word & 0xff800000) == 0xf8000000)
        transfer(out, word, bit_field(word, 0, 5), indexing == INDEX_AFTER ? 0 : offset);
    write_back(out, word, indexing, offset);
}

static void describe_data(uint32_t word, struct instruction *out) {
    unsigned target = bit_field(word, 0, 5);
    if ((word & 0xbf800000) == 0x91000000) { /* ADD or SUB an immediate */
        int32_t amount = (int32_t)(bit_field(word, 10, 12) << (word >> 22 & 1 ? 12 : 0));
        instruction_add(out, EFFECT_SET, target, bit_field(word, 5, 5),
                        word >> 30 & 1 ? -amount : amount);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0 && target != SP) { /* MOV */
        if (bit_field(word, 16, 5) == SP)
            instruction_clobber(out, target);
        else
            instruction_add(out, EFFECT_SET, target, bit_field(word, 16, 5), 0);
    } else if ((word & 0xffe00000) == 0xd2800000 && target != SP) { /* MOVZ */
        instruction_add(out, EFFECT_CONSTANT, target, 0, (int32_t)bit_field(word, 5, 16));
    } else if ((word & 0xbfe0ffff) == 0x8b2063ff) { /* ADD or SUB a register, for a large frame */
        instruction_add(out, EFFECT_ADD, SP, bit_field(word, 16, 5), word >> 30 & 1 ? -1 : 1);
    } else if ((word & 0xbfe00000) == 0x8b200000 || /* ADD or SUB a register */
               (word & 0xff800000) == 0x92000000 || /* AND */
               (word & 0xffa0f800) == 0x04205000) { /* ADDVL or ADDPL */
        instruction_clobber(out, target);
    } else if ((word & 0x3a000000) == 0x28000000) {
        describe_pair(word, out);
    } else if ((word & 0x3b200000) == 0x38000000) {
        describe_indexed(word, out);
    } else if ((word & 0xff800000) == 0xf9000000) { /* LDR or STR */
        transfer(out, word, target, (int32_t)bit_field(word, 10, 12) * 8);
    }
}

static void describe_register_branch(uint32_t word, struct instruction *out) {
    unsigned operation = bit_field(word, 21, 3), number = bit_field(word, 5, 5);
    if (operation == 1) {
        out->flow = FLOW_INDIRECT_CALL;
    } else if (operation == 2) {
        out->flow = FLOW_LEAVE;
        if (number != SP) /* RETAA and RETAB name no register */
            instruction_add(out, EFFECT_SET, LR, number, 0);
    } else {
        /* PLT stubs, veneers and tail calls go through x16 and x17. */
        out->flow = number == 16 || number == 17 ? FLOW_LEAVE : FLOW_INDIRECT_JUMP;
    }
}

void decode_a64(struct cursor *in, struct instruction *instruction) {
    uint32_t word = cursor_u32(in);
    if ((word & 0x7c000000) == 0x14000000)
        instruction_branch(instruction, word >> 31 ? FLOW_CALL : FLOW_JUMP, false,
                           signed_field(word, 0, 26) * 4);
    else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000)
        instruction_branch(instruction, FLOW_JUMP, true, signed_field(word, 5, 19) * 4);
    else if ((word & 0x7e000000) == 0x36000000)
        instruction_branch(instruction, FLOW_JUMP, true, signed_field(word, 5, 14) * 4);
    else if ((word & 0xfe000000) == 0xd6000000)
        describe_register_branch(word, instruction);
    else if (word >> 16 == 0 || (word & 0xffe0001f) == 0xd4200000) /* UDF or BRK */
        instruction->flow = FLOW_STOP;
    else if (word == 0xa9bf7bf0) /* the head of a lazy PLT: the resolver undoes its push */
        instruction->flow = FLOW_LEAVE;
    else
        describe_data(word, instruction);
    instruction->is_trap = instruction->flow == FLOW_STOP && word >> 16; /* zeros also pad */
}
