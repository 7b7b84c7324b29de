#include "unwind/arm_index.h"

#include "unwind/code/instruction.h"

enum {
    SP = 13,
    LR = 14,
    PC = 15,
    CANNOT_UNWIND = 1,
    FINISH = 0xb0,
};

/* Opcodes are packed into words, most significant byte first. */
struct opcodes {
    struct cursor words;
    uint32_t word;
    unsigned bytes_left, words_left;
};

/* The ABI's virtual sp is `base` + `offset`. */
struct virtual_stack {
    unsigned base;
    int64_t offset;
    uint32_t popped;
    int64_t slots[16];
};

static uint8_t next_opcode(struct opcodes *opcodes) {
    if (!opcodes->bytes_left) {
        if (!opcodes->words_left)
            return FINISH;
        opcodes->word = cursor_u32(&opcodes->words);
        opcodes->words_left--;
        opcodes->bytes_left = 4;
    }
    return (uint8_t)(opcodes->word >> 8 * --opcodes->bytes_left);
}

static uint32_t index_word(const struct loaded_bytes *index, size_t number) {
    struct cursor in = cursor_at(index->bytes, 4 * (uint64_t)number);
    return cursor_u32(&in);
}

static uint32_t index_address(const struct loaded_bytes *index, size_t number) {
    return (uint32_t)(index->address + 4 * number) +
           (uint32_t)signed_field(index_word(index, number), 0, 31);
}

static bool find_opcodes(const struct image *image, uint64_t address, struct opcodes *opcodes) {
    const struct loaded_bytes *index = &image->arm_index;
    size_t first = 0, count = index->bytes.size / 8;
    for (; count > 1; count -= count / 2)
        first += (index_address(index, 2 * (first + count / 2)) & ~1U) <= address ? count / 2 : 0;
    uint32_t word = index_word(index, 2 * first + 1);
    if (!count || (index_address(index, 2 * first) & ~1U) > address || word == CANNOT_UNWIND)
        return false;

    struct cursor words = {0};
    if (!(word >> 31)) {
        words = cursor_of(image_bytes_at(image, index_address(index, 2 * first + 1)));
        word = cursor_u32(&words);
    }
    if (!(word >> 31)) { /* the address of a personality routine; gcc's and LLVM's are alike */
        word = cursor_u32(&words);
        *opcodes = (struct opcodes){words, word, 3, word >> 24};
    } else if (word >> 24 == 0x80) {
        *opcodes = (struct opcodes){words, word, 3, 0};
    } else {
        *opcodes = (struct opcodes){words, word, 2, bit_field(word, 16, 8)};
        return word >> 24 <= 0x82;
    }
    return true;
}

static bool pop(struct virtual_stack *stack, uint32_t list) {
    stack->popped |= list;
    for (uint32_t left = list; left; left &= left - 1, stack->offset += 4)
        stack->slots[__builtin_ctz(left)] = stack->offset;
    return list && !(list >> SP & 1);
}

static bool skip_far(struct virtual_stack *stack, struct opcodes *opcodes) {
    stack->offset += 0x204;
    for (unsigned shift = 2; shift < 32; shift += 7) {
        uint8_t byte = next_opcode(opcodes);
        stack->offset += (int64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool execute(struct virtual_stack *stack, uint8_t opcode, struct opcodes *opcodes) {
    switch (opcode) {
    case 0x00 ... 0x7f:
        stack->offset += (opcode & 0x40 ? -4 : 4) * (int64_t)((opcode & 0x3f) + 1);
        return true;
    case 0x80 ... 0x8f:
        return pop(stack, (opcode & 15U) << 12 | (uint32_t)next_opcode(opcodes) << 4);
    case 0x90 ... 0x9c:
    case 0x9e:
        stack->base = opcode & 15U;
        stack->offset = 0;
        return !stack->popped;
    case 0xa0 ... 0xaf:
        return pop(stack, ((2U << (opcode & 7)) - 1) << 4 | (opcode & 8 ? 1U << LR : 0));
    case 0xb1:
        return pop(stack, next_opcode(opcodes) & 15U);
    case 0xb2:
        return skip_far(stack, opcodes);
    case 0xb3: /* the rest pop floating-point registers, with a word of padding below 0xc0 */
    case 0xc8 ... 0xc9:
        stack->offset += 8 * ((next_opcode(opcodes) & 15) + 1) + (opcode < 0xc0 ? 4 : 0);
        return true;
    case 0xb8 ... 0xbf:
    case 0xd0 ... 0xd7:
        stack->offset += 8 * ((opcode & 7) + 1) + (opcode < 0xc0 ? 4 : 0);
        return true;
    default:
        return false;
    }
}

bool arm_index_rule(const struct image *image, uint64_t address, struct rule *rule) {
    struct opcodes opcodes;
    struct virtual_stack stack = {.base = SP};
    if (!find_opcodes(image, address, &opcodes))
        return false;
    for (uint8_t opcode; (opcode = next_opcode(&opcodes)) != FINISH;)
        if (!execute(&stack, opcode, &opcodes))
            return false;

    struct rule found = {.kind = RULE_OFFSETS};
    bool fits = !opcodes.words.failed && rule_set_cfa(&found, stack.base, stack.offset);
    for (unsigned number = 0; fits && number <= PC; number++)
        if (stack.popped >> number & 1)
            fits =
                rule_save(&found, number == PC ? LR : number, stack.slots[number] - stack.offset);
    if (fits)
        *rule = found;
    return fits;
}
