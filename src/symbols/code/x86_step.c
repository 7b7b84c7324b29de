#include "symbols/code/x86_step.h"

#include <Zydis/Zydis.h>

static ZydisDecoder decoder_64(void) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decoder;
}

struct x86_outline x86_outline_decode(struct span bytes) {
    ZydisDecoder decoder = decoder_64();
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&decoder, NULL, bytes.data, bytes.size, &decoded)))
        return (struct x86_outline){0};
    bool jumps = decoded.raw.imm[0].is_relative && decoded.mnemonic != ZYDIS_MNEMONIC_CALL;
    return (struct x86_outline){decoded.length, jumps, decoded.raw.imm[0].value.s};
}

int8_t x86_dwarf_number(unsigned part) {
    static const int8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    ZydisRegister whole =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, (ZydisRegister)part);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    return numbers[whole - ZYDIS_REGISTER_RAX];
}

static uint16_t register_bit(ZydisRegister part) {
    int8_t number = x86_dwarf_number(part);
    return (uint16_t)(number == NO_REGISTER ? 0 : 1U << (unsigned)number);
}

static bool touches_nothing(const ZydisDecodedInstruction *decoded) {
    ZydisInstructionCategory category = decoded->meta.category;
    return category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_NOP ||
           category == ZYDIS_CATEGORY_PREFETCH || category == ZYDIS_CATEGORY_CALL ||
           category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_UNCOND_BR;
}

static struct access_site site_of(const ZydisDecodedInstruction *decoded,
                                  const ZydisDecodedOperand *operand) {
    bool is_relative = operand->mem.base == ZYDIS_REGISTER_RIP;
    bool is_local =
        operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS;
    bool is_plain = operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && decoded->address_width == 64;
    unsigned size = operand->size / 8;
    return (struct access_site){
        .kind = is_local   ? SITE_THREAD_LOCAL
                : is_plain ? SITE_OPERAND
                           : SITE_UNCLEAR,
        .size = (uint8_t)(size < CACHE_LINE ? size : CACHE_LINE),
        .flags = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? ACCESS_READS : 0) |
                 (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? ACCESS_WRITES : 0),
        .base = x86_dwarf_number(operand->mem.base),
        .index = x86_dwarf_number(operand->mem.index),
        .scale = operand->mem.scale,
        .is_relative = is_relative,
        .displacement = operand->mem.disp.value + (is_relative ? decoded->length : 0),
    };
}

static void add_operand(struct x86_step *step, const ZydisDecodedInstruction *decoded,
                        const ZydisDecodedOperand *operand) {
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        uint16_t bit = register_bit(operand->reg.value);
        step->reads |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? bit : 0;
        step->writes |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? bit : 0;
    }
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || touches_nothing(decoded))
        return;
    uint16_t used = register_bit(operand->mem.base) | register_bit(operand->mem.index);
    if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
        step->reads |= used;
        return;
    }
    /* Of two operands, as in a copy, there is no telling which one was slow. */
    step->site = step->site.kind == SITE_NONE ? site_of(decoded, operand)
                                              : (struct access_site){SITE_UNCLEAR};
    step->address_registers |= used;
}

static struct access_site pushed(struct access_site site) {
    site.displacement = -site.size;
    site.moves_base = (int8_t)site.displacement;
    return site;
}

static bool only_polls(const ZydisDecodedInstruction *decoded, const struct x86_step *step) {
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_XCHG:
    case ZYDIS_MNEMONIC_CMPXCHG:
    case ZYDIS_MNEMONIC_BTS:
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_MFENCE:
        return true;
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_BT:
    case ZYDIS_MNEMONIC_SETZ:
    case ZYDIS_MNEMONIC_SETNZ:
        return !(step->site.flags & ACCESS_WRITES);
    default:
        return step->is_compare || step->leaves;
    }
}

struct x86_step x86_step_decode(struct span bytes) {
    ZydisDecoder decoder = decoder_64();
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.size, &decoded, operands)))
        return (struct x86_step){{SITE_UNCLEAR}};
    ZydisMnemonic mnemonic = decoded.mnemonic;
    struct x86_step step = {
        .is_branch = decoded.meta.category == ZYDIS_CATEGORY_COND_BR,
        .leaves = decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE,
        .is_compare = mnemonic == ZYDIS_MNEMONIC_CMP || mnemonic == ZYDIS_MNEMONIC_TEST,
        .is_call = decoded.meta.category == ZYDIS_CATEGORY_CALL,
        .is_repeated = decoded.attributes &
                       (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE),
    };
    for (size_t i = 0; i < decoded.operand_count; i++)
        add_operand(&step, &decoded, &operands[i]);
    step.writes |= step.is_call ? X86_CALLER_SAVED : 0;
    step.only_polls = only_polls(&decoded, &step);
    step.clears = mnemonic == ZYDIS_MNEMONIC_XOR && step.site.kind == SITE_NONE &&
                  operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER && step.reads == step.writes;

    struct access_site *site = &step.site;
    if (site->kind != SITE_OPERAND)
        return step;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH)
        *site = pushed(*site);
    else if (mnemonic == ZYDIS_MNEMONIC_POP)
        site->moves_base = (int8_t)site->size;
    else
        site->overwrites = step.writes & step.address_registers;
    return step;
}

struct x86_move x86_move_decode(struct span bytes) {
    ZydisDecoder decoder = decoder_64();
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const ZydisDecodedOperand *to = &operands[0], *from = &operands[1];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.size, &decoded, operands)) ||
        decoded.operand_count_visible != 2 || to->type != ZYDIS_OPERAND_TYPE_REGISTER ||
        to->size != 64)
        return (struct x86_move){MOVE_OTHER};
    bool copies = decoded.mnemonic == ZYDIS_MNEMONIC_MOV,
         subtracts = decoded.mnemonic == ZYDIS_MNEMONIC_SUB;
    if (from->type == ZYDIS_OPERAND_TYPE_REGISTER && copies)
        return (struct x86_move){.kind = MOVE_SUM, .base = x86_dwarf_number(from->reg.value)};
    if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        (subtracts || decoded.mnemonic == ZYDIS_MNEMONIC_ADD))
        return (struct x86_move){.kind = MOVE_SUM,
                                 .base = x86_dwarf_number(to->reg.value),
                                 .displacement =
                                     subtracts ? -from->imm.value.s : from->imm.value.s};
    if (from->type != ZYDIS_OPERAND_TYPE_MEMORY ||
        !(copies || decoded.mnemonic == ZYDIS_MNEMONIC_LEA))
        return (struct x86_move){MOVE_OTHER};
    struct access_site site = site_of(&decoded, from);
    bool is_plain = site.kind != SITE_THREAD_LOCAL && site.index == NO_REGISTER &&
                    (site.base != NO_REGISTER || (copies && site.is_relative));
    return (struct x86_move){.kind = !is_plain ? MOVE_OTHER
                                     : copies  ? MOVE_LOAD
                                               : MOVE_SUM,
                             .base = site.base,
                             .is_relative = site.is_relative,
                             .displacement = site.displacement};
}
