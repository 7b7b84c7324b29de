/* 32-bit ARM, in both instruction sets. A return is described as if it went through lr. */
#include "unwind/code/instruction.h"

enum {
    IP = 12,
    SP = 13,
    LR = 14,
    PC = 15,
};

/* The bits of a load or store, where the ARM set has them. */
enum addressing {
    LOADS = 1 << 20,
    WRITES_BACK = 1 << 21,
    UPWARDS = 1 << 23,
    OFFSET_FIRST = 1 << 24,
};

static void jump_to_register(struct instruction *out, unsigned number) {
    /* Stubs go through ip, and change from Thumb to ARM through pc. */
    out->flow = number == LR || number == IP || number == PC ? FLOW_LEAVE : FLOW_INDIRECT_JUMP;
}

static void set(struct instruction *out, unsigned number, unsigned base, uint32_t offset) {
    /* Any other computed jump goes into the unrolled code that follows it. */
    if (number == PC)
        out->flow = base == LR && !offset ? FLOW_LEAVE
                    : base == IP          ? FLOW_INDIRECT_JUMP
                                          : FLOW_NEXT;
    else
        instruction_add(out, base == PC ? EFFECT_CLOBBER : EFFECT_SET, number, base,
                        (int32_t)offset);
}

static void clobber(struct instruction *out, unsigned number) {
    set(out, number, PC, 0);
}

static void transfer(struct instruction *out, bool loads, unsigned number, unsigned base,
                     int32_t offset) {
    if (loads && number == PC && base != SP && base != 11) {
        out->flow = base == IP ? FLOW_LEAVE : FLOW_INDIRECT_JUMP;
        return;
    }
    if (loads && number == PC) {
        out->flow = FLOW_LEAVE;
        number = LR;
    }
    instruction_add(out, loads ? EFFECT_LOAD : EFFECT_STORE, number, base, offset);
}

/* One register, or two unless `second` is PC. */
static void transfer_indexed(struct instruction *out, uint32_t addressing, unsigned base,
                             uint32_t distance, unsigned first, unsigned second) {
    int32_t offset = addressing & UPWARDS ? (int32_t)distance : -(int32_t)distance;
    int32_t place = addressing & OFFSET_FIRST ? offset : 0;
    transfer(out, addressing & LOADS, first, base, place);
    if (second != PC)
        transfer(out, addressing & LOADS, second, base, place + 4);
    if (base != PC && (addressing & WRITES_BACK || !(addressing & OFFSET_FIRST)))
        set(out, base, base, (uint32_t)offset);
}

static void transfer_list(struct instruction *out, uint32_t addressing, unsigned base,
                          uint32_t list) {
    int32_t size = 4 * __builtin_popcount(list);
    bool upwards = addressing & UPWARDS;
    int32_t offset = (upwards ? 0 : -size) + (upwards == !!(addressing & OFFSET_FIRST) ? 4 : 0);
    for (; list; list &= list - 1, offset += 4)
        transfer(out, addressing & LOADS, (unsigned)__builtin_ctz(list), base, offset);
    if (addressing & WRITES_BACK && base != PC)
        set(out, base, base, (uint32_t)(upwards ? size : -size));
}

/* VPUSH and VPOP, which have the same bits in both sets. */
static bool describe_vector_list(uint32_t word, struct instruction *out) {
    if ((word & 0x0e2f0e00) != 0x0c2d0a00)
        return false;
    uint32_t size = 4 * bit_field(word, 0, 8);
    set(out, SP, SP, word & UPWARDS ? size : -size);
    return true;
}

static uint32_t rotate_right(uint32_t value, unsigned count) {
    return value >> count | value << (-count & 31);
}

static void describe_arm_data(uint32_t word, struct instruction *out) {
    unsigned operation = bit_field(word, 21, 4), target = bit_field(word, 12, 4);
    bool immediate = word >> 25 & 1;
    uint32_t amount = rotate_right(bit_field(word, 0, 8), 2 * bit_field(word, 8, 4));
    if (operation >> 2 == 2 || (!immediate && (word & 0x90) == 0x90)) /* tests, multiplies, ... */
        return;
    if (immediate && (operation == 2 || operation == 4))
        set(out, target, bit_field(word, 16, 4), operation == 4 ? amount : -amount);
    else if (!immediate && operation == 13 && bit_field(word, 4, 8) == 0)
        set(out, target, bit_field(word, 0, 4), 0);
    else
        clobber(out, target);
}

void decode_arm(struct cursor *in, struct instruction *instruction) {
    uint32_t word = cursor_u32(in), group = bit_field(word, 25, 3);
    unsigned base = bit_field(word, 16, 4), number = bit_field(word, 12, 4);
    bool unconditional_space = word >> 28 == 15;
    instruction->conditional = word >> 28 < 14;
    if (group == 5)
        instruction_branch(instruction,
                           word >> 24 & 1 || unconditional_space ? FLOW_CALL : FLOW_JUMP, false,
                           signed_field(word, 0, 24) * 4 + 8);
    else if (unconditional_space || describe_vector_list(word, instruction))
        return;
    else if ((word & 0x0ffffff0) == 0x012fff10)
        jump_to_register(instruction, word & 15);
    else if ((word & 0x0ffffff0) == 0x012fff30)
        instruction->flow = FLOW_INDIRECT_CALL;
    else if ((word & 0xfff000f0) == 0xe7f000f0)
        instruction->flow = FLOW_STOP;
    else if (group == 4)
        transfer_list(instruction, word, base, word & 0xffff);
    else if (group == 2 && !(word >> 22 & 1))
        transfer_indexed(instruction, word, base, word & 0xfff, number, PC);
    else if (group == 3 && (word & 0x00500010) == LOADS && number == PC)
        instruction->flow = FLOW_INDIRECT_JUMP;
    else if (group == 3 && (word & 0x00500010) == LOADS)
        clobber(instruction, number);
    else if ((word & 0x0e5010d0) == 0x004000d0) /* LDRD or STRD */
        transfer_indexed(instruction, word & 0x20 ? word : word | LOADS, base,
                         bit_field(word, 8, 4) << 4 | (word & 15), number, number + 1);
    else if (group < 2)
        describe_arm_data(word, instruction);
}

static void describe_thumb_miscellany(uint32_t half, struct instruction *out) {
    uint32_t list = half & 0xff, extra = half >> 8 & 1;
    if (half >> 8 == 0xb0)
        set(out, SP, SP, 4 * (half & 0x80 ? -(half & 0x7f) : half & 0x7f));
    else if (half >> 9 == 0xb4 >> 1)
        transfer_list(out, OFFSET_FIRST | WRITES_BACK, SP, list | extra << LR);
    else if (half >> 9 == 0xbc >> 1)
        transfer_list(out, LOADS | UPWARDS | WRITES_BACK, SP, list | extra << PC);
    else if ((half & 0xf500) == 0xb100) /* CBZ or CBNZ */
        instruction_branch(out, FLOW_JUMP, true,
                           (int32_t)((half >> 9 & 1) << 6 | bit_field(half, 3, 5) << 1) + 4);
    else if (half >> 8 == 0xbf && half & 15)
        out->conditional_after = (uint8_t)(4 - __builtin_ctz(half));
}

static void describe_narrow_thumb(uint32_t half, struct instruction *out) {
    unsigned high_target = (half >> 4 & 8) | (half & 7), number = bit_field(half, 8, 3);
    uint32_t byte = half & 0xff;
    switch (half >> 8) {
    case 0x1c ... 0x1d:
        set(out, half & 7, bit_field(half, 3, 3), bit_field(half, 6, 3));
        break;
    case 0x30 ... 0x3f:
        set(out, number, number, half & 0x800 ? -byte : byte);
        break;
    case 0x44:
        clobber(out, high_target);
        break;
    case 0x46:
        set(out, high_target, bit_field(half, 3, 4), 0);
        break;
    case 0x47:
        if (half & 0x80)
            out->flow = FLOW_INDIRECT_CALL;
        else
            jump_to_register(out, bit_field(half, 3, 4));
        break;
    case 0xa8 ... 0xaf:
        set(out, number, SP, 4 * byte);
        break;
    case 0xb0 ... 0xbf:
        describe_thumb_miscellany(half, out);
        break;
    case 0xd0 ... 0xdd:
        instruction_branch(out, FLOW_JUMP, true, signed_field(half, 0, 8) * 2 + 4);
        break;
    case 0xde:
        out->flow = FLOW_STOP;
        break;
    case 0xe0 ... 0xe7:
        instruction_branch(out, FLOW_JUMP, false, signed_field(half, 0, 11) * 2 + 4);
        break;
    default:
        break;
    }
}

static void describe_thumb_branch(uint32_t word, struct instruction *out) {
    uint32_t sign = word >> 26 & 1, j1 = word >> 13 & 1, j2 = word >> 11 & 1, low = word & 0x7ff;
    if (word & 0x5000) {
        uint32_t far = sign << 23 | (j1 == sign ? 1U << 22 : 0) | (j2 == sign ? 1U << 21 : 0) |
                       bit_field(word, 16, 10) << 11 | low;
        instruction_branch(out, word & 0x4000 ? FLOW_CALL : FLOW_JUMP, false,
                           signed_field(far, 0, 24) * 2 + 4);
    } else if (bit_field(word, 23, 3) != 7) {
        uint32_t near = sign << 19 | j2 << 18 | j1 << 17 | bit_field(word, 16, 6) << 11 | low;
        instruction_branch(out, FLOW_JUMP, true, signed_field(near, 0, 20) * 2 + 4);
    } else if ((word & 0xfff0f000) == 0xf7f0a000) {
        out->flow = FLOW_STOP;
    }
}

static void describe_thumb_immediate(uint32_t word, struct instruction *out) {
    unsigned target = bit_field(word, 8, 4), base = bit_field(word, 16, 4);
    uint32_t amount = (word >> 26 & 1) << 11 | bit_field(word, 12, 3) << 8 | (word & 0xff);
    bool plain = word >> 25 & 1;
    unsigned operation = plain ? bit_field(word, 20, 5) : bit_field(word, 21, 4);
    bool adds = operation == (plain ? 0 : 8), subtracts = operation == (plain ? 10 : 13);
    if (target == PC) /* a test */
        return;
    if (!(adds || subtracts) || (!plain && amount > 0xff && amount < 0x400)) {
        clobber(out, target);
        return;
    }
    if (!plain && amount > 0xff)
        amount = rotate_right(0x80 | (amount & 0x7f), amount >> 7);
    set(out, target, base, adds ? amount : -amount);
}

static void describe_wide_thumb(uint32_t word, struct instruction *out) {
    unsigned base = bit_field(word, 16, 4), number = bit_field(word, 12, 4);
    unsigned low_target = bit_field(word, 8, 4);
    if ((word & 0xf8008000) == 0xf0008000)
        describe_thumb_branch(word, out);
    else if (word >> 27 == 0x1e)
        describe_thumb_immediate(word, out);
    else if ((word & 0xfe400000) == 0xe8000000)
        transfer_list(out, word, base, word & 0xffff);
    else if ((word & 0xfff0ffe0) == 0xe8d0f000 ||
             (word & 0xfff0ffc0) == 0xf850f000) /* by a table */
        out->flow = FLOW_INDIRECT_JUMP;
    else if ((word & 0xfe400000) == 0xe8400000 && word & (OFFSET_FIRST | WRITES_BACK))
        transfer_indexed(out, word, base, 4 * (word & 0xff), number, low_target);
    else if ((word & 0xffe00000) == 0xf8c00000) /* LDR or STR with a long offset */
        transfer_indexed(out, (word & LOADS) | OFFSET_FIRST | UPWARDS, base, word & 0xfff, number,
                         PC);
    else if ((word & 0xffe00800) == 0xf8400800 && base != PC)
        transfer_indexed(out, (word & LOADS) | (word & 0x600) << 14 | (word & 0x100) << 13, base,
                         word & 0xff, number, PC);
    else if ((word & 0xfff00000) == 0xf8500000)
        clobber(out, number);
    else if ((word & 0xfe000000) == 0xea000000 && low_target != PC)
        clobber(out, low_target);
    else if (word >> 28 == 14)
        describe_vector_list(word, out);
}

void decode_thumb(struct cursor *in, struct instruction *instruction) {
    uint32_t half = cursor_u16(in);
    if (half < 0xe800)
        describe_narrow_thumb(half, instruction);
    else
        describe_wide_thumb(half << 16 | cursor_u16(in), instruction);
}
