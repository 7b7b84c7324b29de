#include "symbols/loops/operation.h"

#include "base/text.h"

#include <Zydis/Zydis.h>

/* Lists for text_is_listed, of mnemonics without the v of AVX. */
static const char moves[] = "mov* lddqu maskmov* pmaskmov* broadcast* pbroadcast* gather* pgather* "
                            "scatter* pscatter*";
/* Compilers also convert single numbers with the packed forms. */
static const char rearrangements[] =
    "xorp* andp* andnp* orp* pxor* pand* por* pternlog* blend* pblend* unpck* punpck* shuf* pshuf* "
    "perm* insert* extract* pinsr* pextr* align* palignr psrldq pslldq cvtps2pd cvtpd2ps cvtdq2p*";
static const char cryptography[] = "aes* sha* pclmul* gf2p8*";
static const char on_one_number[] = "*ss *sd *sh *ss2* *sd2* *sh2*";
/* These keep the upper lanes of another register, which scalar code never looks at. */
static const char with_one_source[] = "sqrt* cvt* rcp* rsqrt* round* rndscale* movss movsd movlp*";
/* With one register as both sources, their result is a constant. */
static const char cancelling[] = "xor* sub pxor* psub* pcmpeq*";

struct named_arithmetic {
    const char *names;
    enum arithmetic arithmetic;
};

static const struct named_arithmetic vector_arithmetic[] = {
    {"add* sub* padd* psub*", ARITHMETIC_ADD},
    {"mul* pmul*", ARITHMETIC_MULTIPLY},
    {"fmadd* fmsub* fnmadd* fnmsub*", ARITHMETIC_MULTIPLY_ADD},
    {"min* max* pmin* pmax*", ARITHMETIC_EXTREME},
    {"div*", ARITHMETIC_DIVIDE},
    {"sqrt*", ARITHMETIC_ROOT},
    {"comis* ucomis*", ARITHMETIC_COMPARE},
    {moves, ARITHMETIC_COPY},
    {0},
};

static const struct named_arithmetic integer_arithmetic[] = {
    {"mov* cdqe", ARITHMETIC_COPY},
    {"add sub inc dec lea and or xor", ARITHMETIC_ADD},
    {"cmp test", ARITHMETIC_COMPARE},
    {"cmov*", ARITHMETIC_EXTREME},
    {"imul mul mulx", ARITHMETIC_MULTIPLY},
    {"div idiv fdiv* fidiv*", ARITHMETIC_DIVIDE},
    {"fsqrt", ARITHMETIC_ROOT},
    {0},
};

static enum arithmetic arithmetic_of(const char *name, const struct named_arithmetic *table) {
    while (table->names && !text_is_listed(name, table->names))
        table++;
    return table->arithmetic;
}

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t address;
    const char *name;
    uint8_t sources[ZYDIS_MAX_OPERAND_COUNT]; /* registers that are read, or LOADED_OPERAND */
    size_t source_count;
};

static uint8_t register_number(ZydisRegister part) {
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
        return (uint8_t)(FIRST_GENERAL + whole - ZYDIS_REGISTER_RAX);
    if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM31)
        return (uint8_t)(FIRST_VECTOR + whole - ZYDIS_REGISTER_ZMM0);
    if (part >= ZYDIS_REGISTER_MM0 && part <= ZYDIS_REGISTER_MM7)
        return (uint8_t)(FIRST_VECTOR + part - ZYDIS_REGISTER_MM0);
    return NO_OPERAND;
}

static struct linear_sum address_of(const struct decoded *decoded,
                                    const ZydisDecodedOperand *operand) {
    bool is_relative = operand->mem.base == ZYDIS_REGISTER_RIP;
    return (struct linear_sum){
        .base = register_number(operand->mem.base),
        .index = register_number(operand->mem.index),
        .scale = operand->mem.scale,
        .constant = (uint64_t)operand->mem.disp.value +
                    (is_relative ? decoded->address + decoded->instruction.length : 0),
    };
}

static void add_register(struct decoded *decoded, const ZydisDecodedOperand *operand,
                         struct operation *operation) {
    uint8_t number = register_number(operand->reg.value);
    /* Calls, pushes and pops leave the stack pointer as it was by the end of an iteration. */
    if (!number || (operand->reg.value == ZYDIS_REGISTER_RSP &&
                    operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN))
        return;
    if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE))
        decoded->sources[decoded->source_count++] = number;
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        operation->writes |= register_bit(number);
    uint16_t bits = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
    if (number >= FIRST_VECTOR && bits > operation->vector_bits)
        operation->vector_bits = bits;
}

static void add_memory(struct decoded *decoded, const ZydisDecodedOperand *operand,
                       struct operation *operation) {
    struct linear_sum address = address_of(decoded, operand);
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
        operation->is_linear = true;
        operation->sum = address;
        operation->reads = register_bit(address.base) | register_bit(address.index);
        return;
    }
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
        return;
    operation->is_gather = operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB;
    operation->memory = (struct memory_operand){
        .loads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
        .stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
        .size = operand->size / 8,
        .address = address,
    };
    if (operation->memory.loads)
        decoded->sources[decoded->source_count++] = LOADED_OPERAND;
}

static enum lane_use lanes_of(const char *name) {
    return text_is_listed(name, moves) || text_is_listed(name, rearrangements) ? LANES_EITHER
           : text_is_listed(name, cryptography)                                ? LANES_UNKNOWN
           : *name != 'p' && text_is_listed(name, on_one_number)               ? LANES_ONE
                                                                               : LANES_ALL;
}

static void describe_vector(struct decoded *decoded, struct operation *operation) {
    const char *name = decoded->name += *decoded->name == 'v';
    operation->lanes = lanes_of(name);
    operation->arithmetic = arithmetic_of(name, vector_arithmetic);
    /* The digits are the sources in the order multiplicand, multiplier, addend. */
    const char *order = strpbrk(name, "123");
    if (operation->arithmetic == ARITHMETIC_MULTIPLY_ADD)
        operation->addend = register_bit(decoded->sources[order ? order[2] - '1' : 2]);
    if (decoded->source_count > 1 && text_is_listed(name, with_one_source)) {
        decoded->sources[0] = decoded->sources[decoded->source_count - 1];
        decoded->source_count = 1;
    }
}

/* What compilers count and make addresses with. */
static bool find_sum(const struct decoded *decoded, struct linear_sum *sum) {
    const ZydisDecodedOperand *last =
        &decoded->operands[decoded->instruction.operand_count_visible > 1
                               ? decoded->instruction.operand_count_visible - 1
                               : 0];
    bool is_immediate = last->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    uint64_t immediate = is_immediate ? last->imm.value.u : 0;
    uint8_t first = decoded->sources[0], second = decoded->sources[1];
    switch (decoded->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
    case ZYDIS_MNEMONIC_ADD:
        *sum =
            (struct linear_sum){.base = first, .index = second, .scale = 1, .constant = immediate};
        return true;
    case ZYDIS_MNEMONIC_SUB:
        *sum = (struct linear_sum){
            .base = first, .index = second, .scale = UINT64_MAX, .constant = -immediate};
        return true;
    case ZYDIS_MNEMONIC_INC:
        *sum = (struct linear_sum){.base = first, .constant = 1};
        return true;
    case ZYDIS_MNEMONIC_DEC:
        *sum = (struct linear_sum){.base = first, .constant = UINT64_MAX};
        return true;
    case ZYDIS_MNEMONIC_SHL:
        *sum = (struct linear_sum){.index = first, .scale = UINT64_C(1) << (immediate & 63)};
        return is_immediate;
    case ZYDIS_MNEMONIC_IMUL:
        *sum = (struct linear_sum){.index = first, .scale = immediate};
        return is_immediate;
    default:
        return false;
    }
}

/* x87 counts too: its stack of registers is not followed. */
static void describe_integer(const struct decoded *decoded, struct operation *operation) {
    operation->arithmetic = arithmetic_of(decoded->name, integer_arithmetic);
    if (!operation->is_linear)
        operation->is_linear = find_sum(decoded, &operation->sum);
    operation->takes_carry = text_is_listed(decoded->name, "adc adcx adox");
    if (decoded->instruction.meta.category == ZYDIS_CATEGORY_X87_ALU) {
        operation->lanes = LANES_ONE;
        operation->hides_operands = true;
    }
}

struct operation operation_of_x86_64(struct span bytes, uint64_t address) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    struct decoded decoded = {.address = address};
    const ZydisDecodedInstruction *instruction = &decoded.instruction;
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.size, &decoded.instruction,
                                           decoded.operands)))
        return (struct operation){.lanes = LANES_UNKNOWN, .hides_operands = true};
    decoded.name = ZydisMnemonicGetString(instruction->mnemonic);
    struct operation operation = {0};
    if (text_is_listed(decoded.name, "nop prefetch* j* call"))
        return operation;
    for (size_t i = 0; i < instruction->operand_count; i++) {
        if (decoded.operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER)
            add_register(&decoded, &decoded.operands[i], &operation);
        else if (decoded.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            add_memory(&decoded, &decoded.operands[i], &operation);
    }
    if (operation.vector_bits)
        describe_vector(&decoded, &operation);
    else
        describe_integer(&decoded, &operation);
    operation.is_atomic = instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK ||
                          (instruction->mnemonic == ZYDIS_MNEMONIC_XCHG && operation.memory.stores);
    if (decoded.source_count == 2 && decoded.sources[0] == decoded.sources[1] &&
        text_is_listed(decoded.name, cancelling))
        return (struct operation){.writes = operation.writes, .arithmetic = ARITHMETIC_COPY};
    for (size_t i = 0; i < decoded.source_count; i++)
        operation.reads |= register_bit(decoded.sources[i]);
    return operation;
}
