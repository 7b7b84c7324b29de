/* By the groups of the encoding, since Capstone 4 knows neither SVE nor the later extensions. */
#include "symbols/loops/operation.h"

#include "unwind/code/instruction.h"

/* Where the numbers of registers lie in an instruction. */
enum register_field {
    RD = 0,
    RN = 5,
    RA = 10,
    RM = 16,
};

enum {
    ZERO_OR_SP = 31
};

static bool matches(uint32_t word, uint32_t mask, uint32_t pattern) {
    return (word & mask) == pattern;
}

static uint8_t general_or_sp(uint32_t word, enum register_field field) {
    return (uint8_t)(FIRST_GENERAL + bit_field(word, field, 5));
}

static uint8_t general(uint32_t word, enum register_field field) {
    return bit_field(word, field, 5) == ZERO_OR_SP ? NO_OPERAND : general_or_sp(word, field);
}

static uint64_t general_bit(uint32_t word, enum register_field field) {
    return register_bit(general(word, field));
}

static uint64_t vector_bit(uint32_t word, enum register_field field) {
    return register_bit(FIRST_VECTOR + bit_field(word, field, 5));
}

static struct operation linear(uint32_t word, enum arithmetic arithmetic, struct linear_sum sum) {
    uint64_t writes = general_bit(word, RD);
    return (struct operation){.reads = register_bit(sum.base) | register_bit(sum.index),
                              .writes = writes,
                              .arithmetic = writes ? arithmetic : ARITHMETIC_COMPARE,
                              .is_linear = true,
                              .sum = sum};
}

/* A shift to the left, or a widening, is a bit-field move whose field ends at the top. */
static struct operation describe_bit_field(uint32_t word) {
    unsigned rotation = bit_field(word, 16, 6), top = bit_field(word, 10, 6);
    unsigned width = word >> 31 ? 64 : 32;
    bool inserts = bit_field(word, 29, 2) == 1;
    if (!inserts && top + 1 >= width / 2 && (!rotation || top < rotation))
        return linear(word, rotation ? ARITHMETIC_OTHER : ARITHMETIC_COPY,
                      (struct linear_sum){.index = general(word, RN),
                                          .scale = UINT64_C(1) << (width - rotation) % width});
    return (struct operation){.reads =
                                  general_bit(word, RN) | (inserts ? general_bit(word, RD) : 0),
                              .writes = general_bit(word, RD)};
}

static struct operation describe_immediate(uint32_t word) {
    uint64_t amount = (uint64_t)bit_field(word, 10, 12) << (word >> 22 & 1 ? 12 : 0);
    struct operation operation = {.writes = general_bit(word, RD)};
    switch (bit_field(word, 23, 3)) {
    case 2: /* ADD, SUB */
        return linear(word, ARITHMETIC_ADD,
                      (struct linear_sum){.base = general_or_sp(word, RN),
                                          .constant = word >> 30 & 1 ? -amount : amount});
    case 4: /* AND, ORR, EOR */
        operation.reads = general_bit(word, RN);
        operation.arithmetic = operation.writes ? ARITHMETIC_ADD : ARITHMETIC_COMPARE;
        return operation;
    case 5: /* MOVZ, MOVN; and MOVK, which keeps the other bits */
        operation.reads = bit_field(word, 29, 2) == 3 ? operation.writes : 0;
        return operation;
    case 6:
        return describe_bit_field(word);
    case 7: /* EXTR */
        operation.reads = general_bit(word, RN) | general_bit(word, RM);
        return operation;
    default: /* ADR, ADRP */
        return operation;
    }
}

static struct operation describe_register(uint32_t word) {
    bool is_extended = matches(word, 0x1f200000, 0x0b200000);
    if (is_extended || matches(word, 0x1fe00000, 0x0b000000)) { /* ADD, SUB */
        uint64_t scale = UINT64_C(1) << bit_field(word, 10, is_extended ? 3 : 6);
        return linear(word, ARITHMETIC_ADD,
                      (struct linear_sum){.base = (is_extended ? general_or_sp : general)(word, RN),
                                          .index = general(word, RM),
                                          .scale = word >> 30 & 1 ? -scale : scale});
    }
    if (matches(word, 0x7fe0ffe0, 0x2a0003e0)) /* MOV */
        return linear(word, ARITHMETIC_COPY, (struct linear_sum){.base = general(word, RM)});
    struct operation operation = {.reads = general_bit(word, RN) | general_bit(word, RM),
                                  .writes = general_bit(word, RD)};
    if (matches(word, 0x1f000000, 0x1b000000)) { /* MADD and its kin */
        operation.addend = general_bit(word, RA);
        operation.reads |= operation.addend;
        operation.arithmetic = operation.addend ? ARITHMETIC_MULTIPLY_ADD : ARITHMETIC_MULTIPLY;
    } else if (matches(word, 0x1fe00000, 0x1a400000)) { /* CCMP */
        operation = (struct operation){.arithmetic = ARITHMETIC_COMPARE};
    } else if (matches(word, 0x5fe00000, 0x5ac00000)) { /* one source */
        operation.reads = general_bit(word, RN);
    } else if (matches(word, 0x7fe0f800, 0x1ac00800)) {
        operation.arithmetic = ARITHMETIC_DIVIDE;
    } else if (matches(word, 0x1fe00000, 0x1a800000)) { /* CSEL and its kin */
        operation.arithmetic = ARITHMETIC_EXTREME;
    } else if (matches(word, 0x1f00fc00, 0x0a000000)) { /* logic without a shift */
        operation.arithmetic = ARITHMETIC_ADD;
    }
    operation.takes_carry = matches(word, 0x1fe0fc00, 0x1a000000);
    return operation;
}

static void set_offset(struct memory_operand *memory, unsigned indexing, int64_t offset) {
    bool is_after = indexing == 1, is_before = indexing == 3;
    memory->address.constant = is_after ? 0 : (uint64_t)offset;
    if (is_after || is_before)
        memory->moved_base =
            (struct linear_sum){.base = memory->address.base, .constant = (uint64_t)offset};
}

/* LD1 to LD4 and their stores: whole registers, or one lane of each. */
static uint64_t describe_structures(uint32_t word, struct operation *operation) {
    static const uint8_t whole_counts[16] = {
        [0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
    struct memory_operand *memory = &operation->memory;
    bool is_lane = word >> 24 & 1;
    unsigned count = is_lane ? 1 + (bit_field(word, 13, 1) << 1 | bit_field(word, 21, 1))
                             : whole_counts[bit_field(word, 12, 4)];
    unsigned kind = bit_field(word, 14, 2);
    unsigned lane_log = kind == 3 ? bit_field(word, 10, 2) : kind + (kind == 2 && word >> 10 & 1);
    operation->vector_bits = word >> 30 & 1 ? 128 : 64;
    operation->lanes = is_lane ? LANES_EITHER : LANES_ALL;
    memory->size = (uint16_t)(count * (is_lane ? 1U << lane_log : operation->vector_bits / 8U));
    if (word >> 23 & 1)
        memory->moved_base = (struct linear_sum){.base = memory->address.base,
                                                 .index = general(word, RM),
                                                 .scale = 1,
                                                 .constant = general(word, RM) ? 0 : memory->size};
    uint64_t data = 0;
    for (unsigned i = 0; i < count; i++)
        data |= vector_bit(word + i, RD);
    return data;
}

static void describe_single(uint32_t word, struct operation *operation) {
    struct memory_operand *memory = &operation->memory;
    bool is_vector = word >> 26 & 1;
    unsigned size_log = is_vector && word >> 23 & 1 ? 4 : word >> 30;
    memory->size = (uint16_t)(1U << size_log);
    memory->loads |= !is_vector && word >> 23 & 1; /* with its sign */
    if (word >> 24 & 1) {
        memory->address.constant = (uint64_t)bit_field(word, 10, 12) << size_log;
    } else if (!(word >> 21 & 1)) {
        set_offset(memory, bit_field(word, 10, 2), signed_field(word, 12, 9));
    } else if (bit_field(word, 10, 2) == 2) {
        memory->address.index = general(word, RM);
        memory->address.scale = word >> 12 & 1 ? memory->size : 1;
    } else {
        operation->is_atomic = true;
    }
}

static struct operation describe_transfer(uint32_t word) {
    bool is_vector = word >> 26 & 1;
    uint64_t (*data_bit)(uint32_t, enum register_field) = is_vector ? vector_bit : general_bit;
    uint64_t data = data_bit(word, RD);
    if (matches(word, 0xffc00000, 0xf9800000) || matches(word, 0xffc00000, 0xf8800000))
        return (struct operation){0};          /* a prefetch */
    if (matches(word, 0x3b000000, 0x18000000)) /* a literal */
        return (struct operation){.writes = data};
    struct operation operation = {
        .arithmetic = ARITHMETIC_COPY,
        .lanes = is_vector ? LANES_EITHER : LANES_NONE,
        .vector_bits = is_vector ? 128 : 0,
        .memory = {.loads = word >> 22 & 1, .address.base = general_or_sp(word, RN)},
    };
    struct memory_operand *memory = &operation.memory;
    if (matches(word, 0xbe000000, 0x0c000000)) {
        data = describe_structures(word, &operation);
    } else if (matches(word, 0x3a000000, 0x28000000)) { /* a pair */
        unsigned size = 4U << (is_vector ? word >> 30 : word >> 31);
        data |= data_bit(word, RA);
        memory->size = (uint16_t)(2 * size);
        operation.vector_bits = (uint16_t)(is_vector ? 8 * size : 0);
        set_offset(memory, bit_field(word, 23, 2), (int64_t)signed_field(word, 15, 7) * size);
    } else if (matches(word, 0x3a000000, 0x38000000)) {
        describe_single(word, &operation);
    } else {
        operation.is_atomic = true;
    }
    memory->stores = !memory->loads;
    *(memory->loads ? &operation.writes : &operation.reads) = data;
    return operation;
}

static struct operation describe_float(uint32_t word) {
    static const enum arithmetic of_two_sources[16] = {
        ARITHMETIC_MULTIPLY, ARITHMETIC_DIVIDE,  ARITHMETIC_ADD,
        ARITHMETIC_ADD,      ARITHMETIC_EXTREME, ARITHMETIC_EXTREME,
        ARITHMETIC_EXTREME,  ARITHMETIC_EXTREME, ARITHMETIC_MULTIPLY,
    };
    struct operation operation = {.reads = vector_bit(word, RN) | vector_bit(word, RM),
                                  .writes = vector_bit(word, RD),
                                  .lanes = LANES_ONE};
    unsigned group = bit_field(word, 10, 2), opcode = bit_field(word, 15, 6);
    if (word >> 24 & 1) {
        operation.addend = vector_bit(word, RA);
        operation.reads |= operation.addend;
        operation.arithmetic = ARITHMETIC_MULTIPLY_ADD;
    } else if (!(word >> 21 & 1) || !bit_field(word, 10, 6)) { /* to or from an integer */
        unsigned conversion = bit_field(word, 16, 3);
        bool is_to_float = conversion == 2 || conversion == 3 || conversion == 7;
        operation.reads = (is_to_float ? general_bit : vector_bit)(word, RN);
        operation.writes = (is_to_float ? vector_bit : general_bit)(word, RD);
        operation.arithmetic = conversion >= 6 ? ARITHMETIC_COPY : ARITHMETIC_OTHER;
    } else if (group == 2) {
        operation.arithmetic = of_two_sources[bit_field(word, 12, 4)];
    } else if (group == 3) { /* FCSEL */
        operation.arithmetic = ARITHMETIC_EXTREME;
    } else if (group == 1 || bit_field(word, 10, 4) == 8) {
        operation = (struct operation){.lanes = LANES_ONE, .arithmetic = ARITHMETIC_COMPARE};
    } else if (word >> 12 & 1) { /* a constant */
        operation.reads = 0;
        operation.arithmetic = ARITHMETIC_COPY;
    } else {
        operation.reads = vector_bit(word, RN);
        operation.arithmetic = opcode == 0   ? ARITHMETIC_COPY
                               : opcode == 3 ? ARITHMETIC_ROOT
                                             : ARITHMETIC_OTHER;
    }
    if (operation.arithmetic == ARITHMETIC_COPY)
        operation.lanes = LANES_EITHER;
    return operation;
}

/* DUP, INS, SMOV and UMOV. */
static void describe_lane_move(uint32_t word, struct operation *operation) {
    unsigned kind = word >> 29 & 1 ? 0 : bit_field(word, 11, 4);
    operation->lanes = LANES_EITHER;
    operation->arithmetic = ARITHMETIC_COPY;
    operation->reads = (kind == 1 || kind == 3 ? general_bit : vector_bit)(word, RN);
    operation->writes = (kind == 5 || kind == 7 ? general_bit : vector_bit)(word, RD);
}

/* Advanced SIMD, which has forms for a single number too. */
static struct operation describe_simd(uint32_t word) {
    struct operation operation = {.reads = vector_bit(word, RN),
                                  .writes = vector_bit(word, RD),
                                  .lanes = word >> 28 & 1 ? LANES_ONE : LANES_ALL,
                                  .vector_bits = word >> 30 & 1 ? 128 : 64};
    if (word >> 31 || matches(word, 0xff3e0c00, 0x4e280800) ||
        matches(word, 0xff3e0c00, 0x5e280800) || matches(word, 0xff208c00, 0x5e000000)) {
        operation.lanes = LANES_UNKNOWN; /* AES and SHA */
    } else if (matches(word, 0x8fe08400, 0x0e000400)) {
        describe_lane_move(word, &operation);
    } else if (matches(word, 0x9ff80400, 0x0f000400)) { /* a constant */
        operation = (struct operation){.writes = operation.writes, .arithmetic = ARITHMETIC_COPY};
    } else if (matches(word, 0x9f208400, 0x0e000000) || /* a permutation */
               matches(word, 0x9f20fc00, 0x0e201c00)) { /* logic; MOV is an ORR */
        operation.lanes = LANES_EITHER;
        operation.reads |= vector_bit(word, RM);
        operation.arithmetic =
            operation.reads == vector_bit(word, RM) ? ARITHMETIC_COPY : ARITHMETIC_OTHER;
    } else if (matches(word, 0x8f200400, 0x0e200400)) { /* three of one size */
        operation.reads |= vector_bit(word, RM);
        if (matches(word, 0xbfa0fc00, 0x2e20fc00))
            operation.arithmetic = ARITHMETIC_DIVIDE;
    } else if (matches(word, 0xbfbffc00, 0x2ea1f800)) {
        operation.arithmetic = ARITHMETIC_ROOT;
    } else if (matches(word, 0xbf3ffc00, 0x0e205800) || matches(word, 0x9f3ffc00, 0x0e303800) ||
               matches(word, 0xbf3ffc00, 0x0e31b800)) {
        operation.lanes = LANES_EITHER; /* CNT and a sum across lanes count one integer's bits */
    }
    return operation;
}

/* Only whether it works on vectors. Some of the first two groups merely count their lanes. */
static struct operation describe_sve(uint32_t word) {
    unsigned group = word >> 29;
    bool divides = matches(word, 0xff3ee000, 0x650c8000) || matches(word, 0xff3ce000, 0x04140000);
    return (struct operation){
        .lanes = group < 2 ? LANES_EITHER : LANES_ALL,
        .arithmetic = divides                                 ? ARITHMETIC_DIVIDE
                      : matches(word, 0xff3fe000, 0x650da000) ? ARITHMETIC_ROOT
                                                              : ARITHMETIC_OTHER,
        .sums_in_order = matches(word, 0xff3fe000, 0x65182000),
        .hides_operands = true,
    };
}

struct operation operation_of_aarch64(struct span bytes, uint64_t address) {
    struct cursor in = cursor_of(bytes);
    uint32_t word = cursor_u32(&in);
    switch (bit_field(word, 25, 4)) {
    case 0x2:
        return describe_sve(word);
    case 0x8:
    case 0x9:
        return describe_immediate(word);
    case 0xa:
    case 0xb: /* branches and the system's; of these only MRS writes a register */
        return (struct operation){
            .writes = matches(word, 0xfff00000, 0xd5300000) ? general_bit(word, RD) : 0};
    case 0x4:
    case 0x6:
    case 0xc:
    case 0xe:
        return describe_transfer(word);
    case 0x5:
    case 0xd:
        return describe_register(word);
    case 0x7:
    case 0xf:
        return matches(word, 0x50000000, 0x10000000) ? describe_float(word) : describe_simd(word);
    default:
        return (struct operation){.lanes = LANES_UNKNOWN, .hides_operands = true};
    }
}
