/* x86 through Zydis, spelled as the GNU tools spell it. */
#include "base/buffer.h"
#include "base/text.h"
#include "symbols/code/disassembler.h"

#include <Zydis/Zydis.h>

struct x86_decoder {
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    enum syntax syntax;
    struct buffer mnemonic, operands;
};

static void x86_decoder_init(struct x86_decoder *x86, bool is_64_bit) {
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } style[] = {
        {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE},
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    ZydisDecoderInit(&x86->decoder,
                     is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    ZydisFormatterInit(&x86->formatter, x86->syntax == SYNTAX_ATT ? ZYDIS_FORMATTER_STYLE_ATT
                                                                  : ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < ARRAY_LEN(style); i++)
        ZydisFormatterSetProperty(&x86->formatter, style[i].property, style[i].value);
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded) {
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return decoded->mnemonic == ZYDIS_MNEMONIC_XABORT ? FLOW_NEXT : FLOW_JUMP;
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_RET:
        return FLOW_RETURN;
    default:
        return FLOW_NEXT;
    }
}

/* Zydis says jnle and setz where compilers and objdump say jg and sete. */
static void add_mnemonic(struct buffer *out, const char *mnemonic) {
    static const char *const families[] = {"j", "set", "cmov"};
    static const char *const conditions[][2] = {
        {"z", "e"}, {"nz", "ne"}, {"nb", "ae"}, {"nbe", "a"}, {"nl", "ge"}, {"nle", "g"},
    };
    for (size_t f = 0; f < ARRAY_LEN(families); f++) {
        if (!text_starts_with(mnemonic, families[f]))
            continue;
        for (size_t c = 0; c < ARRAY_LEN(conditions); c++) {
            if (strcmp(mnemonic + strlen(families[f]), conditions[c][0]) == 0) {
                buffer_printf(out, "%s%s", families[f], conditions[c][1]);
                return;
            }
        }
    }
    buffer_add_text(out, mnemonic);
}

static bool is_vector(const ZydisDecodedOperand *operand) {
    ZydisRegisterClass class = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                                   ? ZydisRegisterGetClass(operand->reg.value)
                                   : ZYDIS_REGCLASS_INVALID;
    return class == ZYDIS_REGCLASS_MMX || class == ZYDIS_REGCLASS_XMM ||
           class == ZYDIS_REGCLASS_YMM || class == ZYDIS_REGCLASS_ZMM ||
           class == ZYDIS_REGCLASS_MASK;
}

static char size_suffix(const ZydisDecodedOperand *operand) {
    return operand->size == 8 ? 'b' : operand->size == 16 ? 'w' : operand->size == 32 ? 'l' : 'q';
}

/* Zydis gives size suffixes where the GNU assembler has none (movsdq), others (movzxb), or none
 * where it needs one (inc). */
static void add_att_mnemonic(struct buffer *out, const char *spelled,
                             const ZydisDecodedInstruction *decoded,
                             const ZydisDecodedOperand *operands) {
    const char *plain = ZydisMnemonicGetString(decoded->mnemonic);
    bool has_vector = false;
    for (size_t i = 0; i < decoded->operand_count_visible; i++)
        has_vector |= is_vector(&operands[i]);
    if (text_starts_with(plain, "movzx") || text_starts_with(plain, "movsx"))
        buffer_printf(out, "%.4s%c%c", plain, size_suffix(&operands[1]), size_suffix(&operands[0]));
    else if (decoded->operand_count_visible == 1 && operands->type == ZYDIS_OPERAND_TYPE_MEMORY &&
             (decoded->meta.category == ZYDIS_CATEGORY_BINARY ||
              decoded->meta.category == ZYDIS_CATEGORY_LOGICAL))
        buffer_printf(out, "%s%c", plain, size_suffix(operands));
    else if ((has_vector && !strstr(plain, "si2")) || flow_of(decoded) != FLOW_NEXT ||
             text_starts_with(plain, "set") || text_starts_with(plain, "prefetch"))
        add_mnemonic(out, plain);
    else
        add_mnemonic(out, spelled);
}

/* Sorts the formatter's tokens into the mnemonic with its prefixes, and the operands. */
static bool spell(struct x86_decoder *x86, const ZydisDecodedInstruction *decoded,
                  const ZydisDecodedOperand *operands, uint64_t address) {
    uint64_t room[128];
    ZydisFormatterTokenConst *token = NULL;
    if (ZYAN_FAILED(ZydisFormatterTokenizeInstruction(&x86->formatter, decoded, operands,
                                                      decoded->operand_count_visible, room,
                                                      sizeof room, address, &token, NULL)))
        return false;
    x86->mnemonic.len = x86->operands.len = 0;
    bool in_operands = false;
    do {
        ZydisTokenType type = ZYDIS_TOKEN_INVALID;
        ZyanConstCharPointer text = "";
        ZydisFormatterTokenGetValue(token, &type, &text);
        if (!in_operands && type == ZYDIS_TOKEN_MNEMONIC && x86->syntax == SYNTAX_ATT)
            add_att_mnemonic(&x86->mnemonic, text, decoded, operands);
        else if (!in_operands)
            add_mnemonic(&x86->mnemonic, text);
        else if (x86->operands.len || type != ZYDIS_TOKEN_WHITESPACE)
            buffer_add_text(&x86->operands, text);
        in_operands |= type == ZYDIS_TOKEN_MNEMONIC;
    } while (ZYAN_SUCCESS(ZydisFormatterTokenNext(&token)));
    if (decoded->mnemonic == ZYDIS_MNEMONIC_NOP)
        x86->operands.len = 0; /* they only make up its length */
    return true;
}

/* From the raw fields, because decoding the operands takes as long again. */
static void find_reference(const ZydisDecodedInstruction *decoded,
                           struct instruction *instruction) {
    if (!(decoded->attributes & ZYDIS_ATTRIB_IS_RELATIVE))
        return;
    bool is_code = decoded->raw.imm[0].is_relative;
    int64_t distance = is_code ? decoded->raw.imm[0].value.s : decoded->raw.disp.value;
    instruction->reference = is_code ? REFERENCE_CODE : REFERENCE_MEMORY;
    instruction->target = instruction->address + decoded->length + (uint64_t)distance;
    if (decoded->stack_width == 32)
        instruction->target &= UINT32_MAX;
}

static void keep_text(struct x86_decoder *x86, struct arena *arena,
                      struct instruction *instruction) {
    instruction->mnemonic = arena_string(arena, buffer_string(&x86->mnemonic));
    if (instruction->reference == REFERENCE_CODE)
        return;
    const char *text = buffer_string(&x86->operands);
    bool needs_star = x86->syntax == SYNTAX_ATT && *text && *text != '*' &&
                      (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CALL);
    AUTO_FREE char *starred = needs_star ? string_format("*%s", text) : NULL;
    instruction->operands = arena_string(arena, starred ? starred : text);
}

static bool decode(struct x86_decoder *x86, const struct cursor *in, uint64_t address,
                   struct disassembly *disassembly) {
    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&x86->decoder, &context, in->at, in->left, &decoded)))
        return false;
    struct instruction instruction = {.address = address,
                                      .mnemonic = "",
                                      .operands = "",
                                      .size = decoded.length,
                                      .flow = flow_of(&decoded)};
    find_reference(&decoded, &instruction);
    if (x86->syntax != SYNTAX_NONE) {
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};
        if (ZYAN_FAILED(ZydisDecoderDecodeOperands(&x86->decoder, &context, &decoded, operands,
                                                   decoded.operand_count)) ||
            !spell(x86, &decoded, operands, address))
            return false;
        keep_text(x86, &disassembly->arena, &instruction);
    }
    vec_push(&disassembly->instructions, instruction);
    return true;
}

void disassemble_x86(const struct arch *arch, const struct machine_code *code, enum syntax syntax,
                     struct disassembly *disassembly) {
    struct x86_decoder x86 = {.syntax = syntax};
    x86_decoder_init(&x86, arch->word_size == 8);
    for (struct cursor in = cursor_of(code->bytes); in.left;) {
        uint64_t address = code->address + (code->bytes.size - in.left);
        if (!decode(&x86, &in, address, disassembly))
            disassembly_add_data(disassembly, address, ".byte", (struct span){in.at, 1});
        cursor_skip(&in, vec_last(&disassembly->instructions)->size);
    }
    buffer_free(&x86.mnemonic);
    buffer_free(&x86.operands);
}
