/* The DWARF expressions that call frame information may use. */
#include "unwind/walker.h"

enum {
    DEPTH_LIMIT = 64,
    OPERATION_LIMIT = 1000,
};

enum opcode {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08, /* then signed, and likewise for 2, 4 and 8 bytes */
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_OVER = 0x14,
    OP_PICK = 0x15,
    OP_SWAP = 0x16,
    OP_ROT = 0x17,
    OP_ABS = 0x19,
    OP_AND = 0x1a,
    OP_DIV = 0x1b,
    OP_MINUS = 0x1c,
    OP_MOD = 0x1d,
    OP_MUL = 0x1e,
    OP_NEG = 0x1f,
    OP_NOT = 0x20,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_SHRA = 0x26,
    OP_XOR = 0x27,
    OP_BRA = 0x28,
    OP_EQ = 0x29,
    OP_GE = 0x2a,
    OP_GT = 0x2b,
    OP_LE = 0x2c,
    OP_LT = 0x2d,
    OP_NE = 0x2e,
    OP_SKIP = 0x2f,
    OP_LIT0 = 0x30,
    OP_REG0 = 0x50,
    OP_BREG0 = 0x70,
    OP_REGX = 0x90,
    OP_BREGX = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96,
};

struct machine {
    struct walker *walker;
    struct span code;
    struct cursor in; /* fails for whatever goes wrong */
    uint64_t stack[DEPTH_LIMIT];
    size_t depth;
};

static void push(struct machine *machine, uint64_t value) {
    if (machine->depth == DEPTH_LIMIT)
        cursor_fail(&machine->in);
    else
        machine->stack[machine->depth++] = value & machine->walker->word_mask;
}

static uint64_t peek(struct machine *machine, size_t below_top) {
    if (below_top < machine->depth)
        return machine->stack[machine->depth - 1 - below_top];
    cursor_fail(&machine->in);
    return 0;
}

static uint64_t pop(struct machine *machine) {
    uint64_t value = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

static int64_t extend(uint64_t value, size_t size) {
    size_t spare = (64 - 8 * size) % 64;
    return (int64_t)(value << spare) >> spare;
}

static void push_register(struct machine *machine, uint64_t number, bool with_offset) {
    uint64_t value = 0;
    if (!walker_register(machine->walker, number, &value))
        cursor_fail(&machine->in);
    push(machine, value + (with_offset ? (uint64_t)cursor_sleb(&machine->in) : 0));
}

static void dereference(struct machine *machine, size_t size) {
    uint64_t value = 0;
    if (size == 0 || size > machine->walker->arch->word_size ||
        !walker_read(machine->walker, pop(machine), &value))
        cursor_fail(&machine->in);
    else
        push(machine, value & UINT64_MAX >> (64 - 8 * size));
}

static void jump(struct machine *machine, bool taken) {
    int16_t distance = (int16_t)cursor_u16(&machine->in);
    if (taken && !machine->in.failed)
        machine->in =
            cursor_at(machine->code, machine->code.size - machine->in.left + (uint64_t)distance);
}

/* Moves the top below the next `count`. */
static void sink(struct machine *machine, size_t count) {
    peek(machine, count);
    if (machine->in.failed)
        return;
    uint64_t *first = &machine->stack[machine->depth - 1 - count], top = first[count];
    memmove(first + 1, first, count * sizeof *first);
    *first = top;
}

static uint64_t combine(struct machine *machine, uint8_t opcode) {
    size_t word = machine->walker->arch->word_size;
    uint64_t b = pop(machine), a = pop(machine);
    int64_t signed_a = extend(a, word), signed_b = extend(b, word);
    switch (opcode) {
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_PLUS:
        return a + b;
    case OP_MINUS:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_SHL:
        return b < 64 ? a << b : 0;
    case OP_SHR:
        return b < 64 ? a >> b : 0;
    case OP_SHRA:
        return (uint64_t)(signed_a >> (b < 64 ? b : 63));
    case OP_EQ:
        return a == b;
    case OP_NE:
        return a != b;
    case OP_GE:
        return signed_a >= signed_b;
    case OP_GT:
        return signed_a > signed_b;
    case OP_LE:
        return signed_a <= signed_b;
    case OP_LT:
        return signed_a < signed_b;
    default:
        if (opcode == OP_MOD && b)
            return a % b;
        if (opcode == OP_DIV && b)
            return signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
        cursor_fail(&machine->in);
        return 0;
    }
}

static uint64_t compute(struct machine *machine, uint8_t opcode) {
    struct cursor *in = &machine->in;
    switch (opcode) {
    case OP_CONST1U ... OP_CONST8S: {
        size_t size = (size_t)1 << (opcode - OP_CONST1U) / 2;
        uint64_t value = cursor_uint(in, size);
        return opcode & 1 ? (uint64_t)extend(value, size) : value;
    }
    case OP_LIT0 ... OP_LIT0 + 31:
        return opcode - (unsigned)OP_LIT0;
    case OP_CONSTU:
        return cursor_uleb(in);
    case OP_CONSTS:
        return (uint64_t)cursor_sleb(in);
    case OP_DUP:
        return peek(machine, 0);
    case OP_OVER:
        return peek(machine, 1);
    case OP_PICK:
        return peek(machine, cursor_u8(in));
    case OP_ABS: {
        uint64_t value = pop(machine);
        return extend(value, machine->walker->arch->word_size) < 0 ? -value : value;
    }
    case OP_NEG:
        return -pop(machine);
    case OP_NOT:
        return ~pop(machine);
    case OP_PLUS_UCONST:
        return pop(machine) + cursor_uleb(in);
    default:
        return combine(machine, opcode);
    }
}

static void execute(struct machine *machine, uint8_t opcode) {
    switch (opcode) {
    case OP_NOP:
        break;
    case OP_REG0 ... OP_BREG0 + 31:
        push_register(machine, (opcode - (unsigned)OP_REG0) % 32, opcode >= OP_BREG0);
        break;
    case OP_REGX:
    case OP_BREGX:
        push_register(machine, cursor_uleb(&machine->in), opcode == OP_BREGX);
        break;
    case OP_DEREF:
        dereference(machine, machine->walker->arch->word_size);
        break;
    case OP_DEREF_SIZE:
        dereference(machine, cursor_u8(&machine->in));
        break;
    case OP_DROP:
        pop(machine);
        break;
    case OP_SWAP:
    case OP_ROT:
        sink(machine, opcode == OP_SWAP ? 1 : 2);
        break;
    case OP_SKIP:
    case OP_BRA:
        jump(machine, opcode == OP_SKIP || pop(machine));
        break;
    default:
        push(machine, compute(machine, opcode));
    }
}

bool expression_evaluate(struct walker *walker, struct span code, const uint64_t *pushed,
                         uint64_t *result) {
    struct machine machine = {.walker = walker, .code = code, .in = cursor_of(code)};
    walker->end = STACK_BAD_TABLES;
    if (pushed)
        push(&machine, *pushed);
    for (unsigned count = 0; machine.in.left; count++, walker->work++) {
        if (count == OPERATION_LIMIT)
            return false;
        execute(&machine, cursor_u8(&machine.in));
    }
    *result = pop(&machine);
    return !machine.in.failed;
}
