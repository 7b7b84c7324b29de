#include "unwind/cfi.h"

enum {
    INSTRUCTION_BYTES_LIMIT = 1 << 20,
};

enum opcode {
    CFA_NOP = 0x00,
    CFA_SET_LOC = 0x01,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_SET_RA_STATE = 0x2b,
    CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_ARGS_SIZE = 0x2e,
    CFA_NEGATIVE_OFFSET_EXTENDED = 0x2f,
    /* These have an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

struct program {
    const struct arch *arch;
    const struct fde *fde;
    struct cursor in;
    uint64_t location;
    struct cfi_row *row;
    struct cfi_scratch *scratch;
    size_t depth;
};

static int32_t narrow(struct program *program, uint64_t value) {
    if ((int32_t)value != (int64_t)value)
        cursor_fail(&program->in);
    return (int32_t)value;
}

static int32_t read_unsigned(struct program *program) {
    return narrow(program, cursor_uleb(&program->in));
}

static int32_t read_factored(struct program *program, bool is_signed) {
    uint64_t value = is_signed ? (uint64_t)cursor_sleb(&program->in) : cursor_uleb(&program->in);
    return narrow(program, value * (uint64_t)program->fde->data_alignment);
}

/* Passes over an expression, and gives its place relative to the entry's instructions. */
static int32_t read_expression(struct program *program) {
    int64_t place = program->in.at - program->fde->instructions.data;
    cursor_blob(&program->in);
    return narrow(program, (uint64_t)place);
}

struct span cfi_expression(const struct fde *fde, struct column column) {
    int64_t offset = fde->instructions.data - fde->table.bytes.data + column.value;
    struct cursor in = cursor_at(fde->table.bytes, (uint64_t)offset);
    return cursor_blob(&in);
}

static bool is_below_sp(const struct arch *arch, const struct cfi_row *row, int32_t offset) {
    return row->cfa.kind == COLUMN_IN_REGISTER && row->cfa.value == arch->sp &&
           (int64_t)offset + row->cfa_offset < 0;
}

/* Vector and floating-point registers are of no interest. */
static void set_column(struct program *program, uint64_t number, enum column_kind kind,
                       int32_t value) {
    if (number < ARCH_MAX_REGISTERS)
        program->row->columns[number] = (struct column){(uint8_t)kind, false, value};
}

static void restore_column(struct program *program, uint64_t number) {
    if (number < ARCH_MAX_REGISTERS)
        program->row->columns[number] = program->scratch->initial.columns[number];
}

static void run_column_instruction(struct program *program, uint8_t opcode) {
    uint64_t number = cursor_uleb(&program->in);
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        set_column(program, number, COLUMN_AT_OFFSET,
                   read_factored(program, opcode == CFA_OFFSET_EXTENDED_SF));
        break;
    case CFA_NEGATIVE_OFFSET_EXTENDED:
        set_column(program, number, COLUMN_AT_OFFSET,
                   narrow(program, -(uint64_t)read_factored(program, false)));
        break;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        set_column(program, number, COLUMN_IS_OFFSET,
                   read_factored(program, opcode == CFA_VAL_OFFSET_SF));
        break;
    case CFA_RESTORE_EXTENDED:
        restore_column(program, number);
        break;
    case CFA_UNDEFINED:
        set_column(program, number, COLUMN_UNDEFINED, 0);
        break;
    case CFA_SAME_VALUE:
        set_column(program, number, COLUMN_SAME, 0);
        break;
    case CFA_REGISTER:
        set_column(program, number, COLUMN_IN_REGISTER, read_unsigned(program));
        break;
    case CFA_EXPRESSION:
        set_column(program, number, COLUMN_AT_EXPRESSION, read_expression(program));
        if (number < ARCH_MAX_REGISTERS)
            program->row->cfa_at_save = program->row->cfa;
        break;
    case CFA_VAL_EXPRESSION:
        set_column(program, number, COLUMN_IS_EXPRESSION, read_expression(program));
        break;
    default:
        cursor_fail(&program->in);
    }
}

static void run_extended_instruction(struct program *program, uint8_t opcode) {
    struct cursor *in = &program->in;
    struct cfi_row *row = program->row;
    switch (opcode) {
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE: /* signatures are stripped from every return address */
    case CFA_NEGATE_RA_STATE_WITH_PC:
        break;
    case CFA_SET_RA_STATE:
        cursor_uleb(in);
        cursor_sleb(in);
        break;
    case CFA_ARGS_SIZE:
        cursor_uleb(in);
        break;
    case CFA_SET_LOC:
        program->location = fde_read_address(program->fde, in);
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        program->location += cursor_uint(in, (size_t)1 << (opcode - CFA_ADVANCE_LOC1)) *
                             program->fde->code_alignment;
        break;
    case CFA_REMEMBER_STATE:
        if (program->depth == CFI_REMEMBER_LIMIT)
            cursor_fail(in);
        else
            program->scratch->remembered[program->depth++] = *row;
        break;
    case CFA_RESTORE_STATE:
        if (program->depth == 0)
            cursor_fail(in);
        else
            *row = program->scratch->remembered[--program->depth];
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
        row->cfa = (struct column){COLUMN_IN_REGISTER, false, read_unsigned(program)};
        row->cfa_offset =
            opcode == CFA_DEF_CFA ? read_unsigned(program) : read_factored(program, true);
        break;
    case CFA_DEF_CFA_REGISTER:
        row->cfa = (struct column){COLUMN_IN_REGISTER, false, read_unsigned(program)};
        break;
    case CFA_DEF_CFA_OFFSET:
        row->cfa_offset = read_unsigned(program);
        /* DWARF forbids it after an expression, but that is how gcc 12 leaves a frame of SVE. */
        if (row->cfa.kind == COLUMN_IS_EXPRESSION && program->arch->id == ARCH_AARCH64)
            row->cfa = (struct column){COLUMN_IN_REGISTER, false, program->arch->sp};
        break;
    case CFA_DEF_CFA_OFFSET_SF:
        row->cfa_offset = read_factored(program, true);
        break;
    case CFA_DEF_CFA_EXPRESSION:
        row->cfa = (struct column){COLUMN_IS_EXPRESSION, false, read_expression(program)};
        break;
    default:
        run_column_instruction(program, opcode);
    }
}

static void save_at_offset(struct program *program, uint8_t number) {
    int32_t offset = read_factored(program, false);
    if (number < ARCH_MAX_REGISTERS)
        program->row->columns[number] = (struct column){
            COLUMN_AT_OFFSET, is_below_sp(program->arch, program->row, offset), offset};
}

static bool run(struct program *program, struct span instructions, uint64_t address,
                uint64_t *work) {
    if (instructions.size > INSTRUCTION_BYTES_LIMIT)
        return false;
    program->in = cursor_of(instructions);
    while (program->in.left && program->location <= address) {
        uint8_t opcode = cursor_u8(&program->in), operand = opcode & 0x3f;
        if (opcode >= CFA_RESTORE)
            restore_column(program, operand);
        else if (opcode >= CFA_OFFSET)
            save_at_offset(program, operand);
        else if (opcode >= CFA_ADVANCE_LOC)
            program->location += operand * program->fde->code_alignment;
        else
            run_extended_instruction(program, opcode);
    }
    *work += instructions.size - program->in.left;
    return !program->in.failed;
}

bool cfi_find_row_with(struct cfi_scratch *scratch, const struct arch *arch, const struct fde *fde,
                       uint64_t address, struct cfi_row *row, uint64_t *work) {
    struct program program = {
        .arch = arch, .fde = fde, .location = fde->start, .row = row, .scratch = scratch};
    scratch->initial = *row = (struct cfi_row){0};
    if (fde->return_register >= ARCH_MAX_REGISTERS ||
        !run(&program, fde->common_instructions, address, work))
        return false;
    scratch->initial = *row;
    return run(&program, fde->instructions, address, work) && row->cfa.kind != COLUMN_SAME;
}

bool cfi_find_row(const struct arch *arch, const struct fde *fde, uint64_t address,
                  struct cfi_row *row, uint64_t *work) {
    struct cfi_scratch scratch; /* not zeroed: it is large */
    return cfi_find_row_with(&scratch, arch, fde, address, row, work);
}

static bool add_column(const struct arch *arch, const struct cfi_row *row, unsigned number,
                       struct rule *rule) {
    struct column column = row->columns[number];
    /* Compilers do not say when an epilogue has popped a register. */
    bool popped = column.kind == COLUMN_AT_OFFSET && is_below_sp(arch, row, column.value);
    if (popped && !column.in_red_zone && number != arch->pc)
        return true;
    if (number == arch->sp || number >= RULE_REGISTERS)
        return false;
    if (popped || column.kind == COLUMN_UNDEFINED) {
        rule->lost |= 1U << number;
        return true;
    }
    return column.kind == COLUMN_AT_OFFSET && rule_save(rule, number, column.value);
}

struct rule cfi_rule(const struct arch *arch, const struct fde *fde, const struct cfi_row *row) {
    if (row->columns[fde->return_register].kind == COLUMN_UNDEFINED)
        return rule_end(STACK_WHOLE);
    struct rule rule = {.kind = RULE_OFFSETS};
    bool fits = !fde->signal_frame && fde->return_register == arch->ra &&
                row->cfa.kind == COLUMN_IN_REGISTER &&
                rule_set_cfa(&rule, (unsigned)row->cfa.value, row->cfa_offset);
    for (unsigned number = 0; fits && number <= arch->pc; number++)
        fits = row->columns[number].kind == COLUMN_SAME || add_column(arch, row, number, &rule);
    return fits ? rule : (struct rule){.kind = RULE_DWARF};
}
