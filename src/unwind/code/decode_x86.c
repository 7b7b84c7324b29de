#include "unwind/code/instruction.h"

/* What follows each one-byte opcode.
 *   .  nothing              m  ModRM            M  ModRM, byte      Z  ModRM, 16 or 32 bits
 *   b  a byte               w  16 bits          z  16 or 32 bits    q  an operand of any size
 *   a  an address           g  ModRM, and an immediate for TEST
 *   p  it is a prefix       v  VEX or EVEX      x  nothing that compiled code runs past */
static const char operands[] = "mmmmbzxxmmmmbzxx"
                               "mmmmbzxxmmmmbzxx"
                               "mmmmbzp.mmmmbzp."
                               "mmmmbzp.mmmmbzp."
                               "................"
                               "................"
                               "xxvmppppzZbM...."
                               "bbbbbbbbbbbbbbbb"
                               "MZMMmmmmmmmmmmmm"
                               "..........x....."
                               "aaaa....bz......"
                               "bbbbbbbbqqqqqqqq"
                               "MMw.vvMZx.xxxbxx"
                               "mmmmbbx.mmmmmmmm"
                               "bbbbbbbbzzxb...."
                               "pxppx.gg......mm";

enum {
    PREFIX_LIMIT = 14,
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
    SP = 4,
    BP = 5,
    NO_BASE = 16,
};

/* Registers have the numbers of the encoding. */
struct decoded {
    bool is_64_bit, short_operand, short_address;
    uint8_t rex, map, opcode;
    bool direct, absolute; /* the operand is the register `base`; or at a fixed address */
    uint8_t reg, base;
    int32_t displacement, immediate;
    struct instruction *out;
};

static int32_t read_signed(struct cursor *in, size_t size) {
    return signed_field((uint32_t)cursor_uint(in, size), 0, size < 4 ? 8 * (unsigned)size : 32);
}

static void read_modrm(struct cursor *in, struct decoded *code) {
    uint8_t modrm = cursor_u8(in), mode = modrm >> 6, base = modrm & 7;
    code->reg = (modrm >> 3 & 7) | (code->rex & REX_R ? 8 : 0);
    code->direct = mode == 3;
    bool indexed = false;
    if (!code->direct && base == SP) {
        uint8_t sib = cursor_u8(in);
        indexed = (sib >> 3 & 7) != SP || code->rex & REX_X;
        base = sib & 7;
    }
    bool baseless = mode == 0 && base == BP;
    code->absolute = baseless && !indexed;
    code->base = baseless || indexed ? NO_BASE : base | (code->rex & REX_B ? 8 : 0);
    if (mode == 1 || mode == 2 || baseless)
        code->displacement = read_signed(in, mode == 1 ? 1 : 4);
}

static char escaped_operands(uint8_t map, uint8_t opcode) {
    if (map != 1)
        return map == 3 ? 'M' : 'm';
    switch (opcode) {
    case 0x0b:
    case 0xb9:
    case 0xff:
        return 'x';
    case 0x05 ... 0x09:
    case 0x30 ... 0x37:
    case 0x77:
    case 0xa0 ... 0xa2:
    case 0xa8 ... 0xaa:
    case 0xc8 ... 0xcf:
        return '.';
    case 0x70 ... 0x73:
    case 0xa4:
    case 0xac:
    case 0xba:
    case 0xc2:
    case 0xc4 ... 0xc6:
        return 'M';
    case 0x80 ... 0x8f:
        return 'z';
    default:
        return 'm';
    }
}

static char read_opcode(struct cursor *in, struct decoded *code) {
    uint8_t byte = cursor_u8(in);
    for (int i = 0; i < PREFIX_LIMIT; i++, byte = cursor_u8(in)) {
        bool is_rex = code->is_64_bit && byte >> 4 == 4;
        if (!is_rex && operands[byte] != 'p')
            break;
        code->rex = is_rex ? byte : 0;
        code->short_operand |= byte == 0x66;
        code->short_address |= byte == 0x67;
    }
    code->opcode = byte;
    if (byte == 0x0f) {
        byte = cursor_u8(in);
        code->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
        code->opcode = code->map == 1 ? byte : cursor_u8(in);
    } else if (operands[byte] == 'v') {
        uint8_t first = cursor_u8(in);
        code->map = byte == 0xc5 ? 1 : first & 7;
        cursor_skip(in, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
        code->opcode = cursor_u8(in);
    } else {
        return operands[byte];
    }
    return escaped_operands(code->map, code->opcode);
}

static size_t immediate_size(const struct decoded *code, char form) {
    size_t full = code->short_operand && !(code->rex & REX_W) ? 2 : 4;
    switch (form) {
    case 'b':
    case 'M':
        return 1;
    case 'w':
        return 2;
    case 'z':
    case 'Z':
        return full;
    case 'q':
        return code->rex & REX_W ? 8 : full;
    case 'a':
        return code->is_64_bit && !code->short_address ? 8 : 4;
    case 'g':
        return (code->reg & 7) > 1 ? 0 : code->opcode & 1 ? full : 1;
    default:
        return 0;
    }
}

static void effect(const struct decoded *code, enum effect_kind kind, unsigned number,
                   unsigned base, int32_t offset) {
    static const uint8_t dwarf[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    if (base == NO_BASE && kind == EFFECT_STORE)
        return;
    if (code->is_64_bit)
        instruction_add(code->out, base == NO_BASE ? EFFECT_CLOBBER : kind, dwarf[number],
                        dwarf[base], offset);
    else
        instruction_add(code->out, base == NO_BASE ? EFFECT_CLOBBER : kind, number, base, offset);
}

static void move_sp(const struct decoded *code, int32_t words) {
    effect(code, EFFECT_SET, SP, SP, words * (code->is_64_bit ? 8 : 4));
}

static void pop(const struct decoded *code, unsigned number) {
    effect(code, EFFECT_LOAD, number, SP, 0);
    if (number != SP)
        move_sp(code, 1);
}

static void clobber(const struct decoded *code, unsigned number) {
    effect(code, EFFECT_CLOBBER, number, 0, 0);
}

/* XCHG, MOV of a constant, shifts and rotations, NOT and NEG. */
static bool scrambles_operand(uint8_t opcode, uint8_t operation) {
    return opcode == 0x87 || opcode == 0xc7 || opcode == 0xc1 || opcode == 0xd1 || opcode == 0xd3 ||
           (opcode == 0xf7 && (operation == 2 || operation == 3));
}

static void describe_data(const struct decoded *code) {
    bool whole = code->is_64_bit ? (code->rex & REX_W) != 0 : !code->short_operand;
    uint8_t opcode = code->opcode, operation = code->reg & 7, base = whole ? code->base : NO_BASE;
    if (opcode == 0x89 && code->direct)
        effect(code, EFFECT_SET, code->base, whole ? code->reg : NO_BASE, 0);
    else if (opcode == 0x89)
        effect(code, EFFECT_STORE, code->reg, base, code->displacement);
    else if (opcode == 0x8b || opcode == 0x8d)
        effect(code, opcode == 0x8d || code->direct ? EFFECT_SET : EFFECT_LOAD, code->reg, base,
               code->displacement);
    else if ((opcode == 0x81 || opcode == 0x83) && code->direct && operation == 4 && whole)
        effect(code, EFFECT_ALIGN, code->base, code->base, code->immediate);
    else if ((opcode == 0x81 || opcode == 0x83) && code->direct && operation != 7) /* not CMP */
        effect(code, EFFECT_SET, code->base, operation == 0 || operation == 5 ? base : NO_BASE,
               operation == 5 ? (int32_t)(0U - (uint32_t)code->immediate) : code->immediate);
    else if (opcode == 0x01 && code->direct && whole)
        effect(code, EFFECT_ADD, code->base, code->reg, 1);
    else if (opcode == 0x03 && code->direct && whole)
        effect(code, EFFECT_ADD, code->reg, code->base, 1);
    else if (opcode < 0x38 && (opcode & 7) == 1 && code->direct)
        clobber(code, code->base);
    else if ((opcode < 0x38 && (opcode & 7) == 3) || opcode == 0x87)
        clobber(code, code->reg);
    if (code->direct && scrambles_operand(opcode, operation))
        clobber(code, code->base);
}

static void describe_indirect(const struct decoded *code, struct cursor next) {
    uint8_t operation = code->reg & 7;
    if (operation <= 1 && code->direct) { /* INC and DEC */
        clobber(code, code->base);
    } else if (operation == 2) {
        code->out->flow = FLOW_INDIRECT_CALL;
    } else if (operation == 4) {
        code->out->flow = code->absolute ? FLOW_LEAVE : FLOW_INDIRECT_JUMP;
    } else if (operation == 6) {
        /* The head of a lazy PLT pushes a second word and jumps to code that drops both. */
        uint16_t following = cursor_u16(&next);
        bool is_plt = code->absolute && (following == 0x25ff || following == 0xfff2);
        move_sp(code, is_plt ? 1 : -1);
        code->out->flow = is_plt ? FLOW_LEAVE : FLOW_NEXT;
    }
}

static void describe(const struct decoded *code, struct cursor next, int32_t distance) {
    unsigned named = (code->opcode & 7U) | (code->rex & REX_B ? 8 : 0);
    switch (code->opcode) {
    case 0x50 ... 0x57:
        move_sp(code, -1);
        effect(code, EFFECT_STORE, named, SP, 0);
        break;
    case 0x58 ... 0x5f:
        pop(code, named);
        break;
    case 0xb8 ... 0xbf:
        clobber(code, named);
        break;
    case 0x68:
    case 0x6a:
    case 0x9c:
        move_sp(code, -1);
        break;
    case 0x8f:
    case 0x9d:
        move_sp(code, 1);
        break;
    case 0xc9:
        effect(code, EFFECT_SET, SP, BP, 0);
        pop(code, BP);
        break;
    case 0xc2:
    case 0xc3:
        code->out->flow = FLOW_LEAVE;
        code->out->is_return = true;
        break;
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case 0xe9:
    case 0xeb:
        instruction_branch(code->out, FLOW_JUMP, code->opcode < 0xe9, distance);
        break;
    case 0xe8:
        if (code->immediate == 0 && !code->is_64_bit) /* to learn its own address */
            move_sp(code, -1);
        else
            instruction_branch(code->out, FLOW_CALL, false, distance);
        break;
    case 0xff:
        describe_indirect(code, next);
        break;
    default:
        describe_data(code);
    }
}

void decode_x86(struct cursor *in, bool is_64_bit, struct instruction *instruction) {
    size_t before = in->left;
    struct decoded code = {.is_64_bit = is_64_bit, .out = instruction};
    char form = read_opcode(in, &code);
    if (form == 'm' || form == 'M' || form == 'Z' || form == 'g')
        read_modrm(in, &code);
    size_t size = immediate_size(&code, form);
    code.immediate = size ? read_signed(in, size) : 0;
    int32_t distance = (int32_t)((uint32_t)code.immediate + (uint32_t)(before - in->left));
    /* HLT and UD2. INT3 also pads between functions. */
    instruction->is_trap = code.opcode == (code.map ? 0x0b : 0xf4) && form == 'x';
    if (form == 'x' || form == 'p')
        instruction->flow = FLOW_STOP;
    else if (code.map == 0)
        describe(&code, *in, distance);
    else if (form == 'z')
        instruction_branch(instruction, FLOW_JUMP, true, distance);
    else if (code.map == 1 && code.opcode >> 3 == 0xc8 >> 3) /* BSWAP */
        clobber(&code, (code.opcode & 7U) | (code.rex & REX_B ? 8 : 0));
}
