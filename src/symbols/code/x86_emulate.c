#include "symbols/code/x86_emulate.h"

#include "base/map.h"
#include "symbols/code/x86_step.h"

#include <Zydis/Zydis.h>

enum {
    DECODED_SLOTS = 4096,
    BLOCK_LIMIT = 1024,
    BLOCK_SLOTS = 2 * BLOCK_LIMIT,
    /* So that an instruction that roams over a large array leaves some for the others. */
    BLOCKS_PER_INSTRUCTION = 64,
    OPERAND_LIMIT = 6,
    SIDE_LENGTH = 12, /* instructions after a branch among which a sample is sought */
    EXPLORING_ODDS = 4,
};

/* DWARF's numbers. */
enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
};

enum {
    CF = ZYDIS_CPUFLAG_CF,
    PF = ZYDIS_CPUFLAG_PF,
    ZF = ZYDIS_CPUFLAG_ZF,
    SF = ZYDIS_CPUFLAG_SF,
    OF = ZYDIS_CPUFLAG_OF,
    ALL_FLAGS = CF | PF | ZF | SF | OF,
};

struct value {
    uint64_t bits; /* without the bits beyond the operand's size */
    bool is_known;
};

#define UNKNOWN ((struct value){0})

static struct value known(uint64_t bits) {
    return (struct value){.bits = bits, .is_known = true};
}

struct operand {
    enum operand_kind {
        OPERAND_OTHER, /* such as a vector register: it reads as unknown */
        OPERAND_REGISTER,
        OPERAND_NUMBER,
        OPERAND_MEMORY,
    } kind;
    uint16_t size;      /* in bytes */
    uint8_t flags;      /* of enum access_flag */
    int8_t base, index; /* a register operand has its number in `base` */
    uint8_t scale;
    uint8_t shift; /* 8 for ah, bh, ch and dh */
    bool is_thread_local, is_incomputable, has_short_address;
    uint64_t number; /* or the displacement. One that is relative to the code is made absolute */
};

struct instruction {
    uint64_t address;
    uint8_t bytes[LONGEST_X86_INSTRUCTION], length;
    ZydisMnemonic mnemonic;
    ZydisInstructionCategory category;
    uint8_t condition; /* of a branch, a conditional move or a set */
    uint8_t size, operand_count, visible_count;
    bool is_repeated;
    uint32_t changed_flags;
    struct operand operands[OPERAND_LIMIT];

    uint64_t run; /* the last that used it, of which the rest tells */
    enum code_access access;
    bool was_sampled;
    uint8_t blocks_taken;
};

enum byte_state {
    BYTE_UNREAD,
    BYTE_KNOWN,
    BYTE_UNKNOWN,
};

struct block {
    uint64_t address;
    uint8_t bytes[EMULATION_BLOCK], states[EMULATION_BLOCK];
};

/* Lasts from run to run, for the sake of the decoded instructions. */
struct scratch {
    uint64_t run;
    struct instruction decoded[DECODED_SLOTS];
    uint16_t slots[BLOCK_SLOTS]; /* a hash table of 1 + the index of a block */
    size_t block_count;
    struct block blocks[BLOCK_LIMIT];
};

struct machine {
    struct emulation *out;
    struct scratch *scratch;
    struct instruction *current;
    uint64_t next; /* the pc after the current instruction */
    uint64_t registers[EMULATED_REGISTERS], known_bits[EMULATED_REGISTERS];
    uint32_t flags, known_flags;
    bool has_set_flags; /* a sample does not have them */
    uint64_t stack_start, thread_pointer;
    bool asked_for_thread_pointer;
    struct value addresses[OPERAND_LIMIT]; /* of the current instruction's operands */

    /* After an undecided branch, accesses are doubtful until the path comes to a place that was
     * sampled, in that function or a caller. After a turn into unsampled code they stay so. */
    bool is_in_doubt, has_explored;
    int depth, depth_of_doubt; /* in calls */
};

static uint64_t mask_of(unsigned size) {
    return size < 8 ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
}

static int64_t as_signed(uint64_t bits, unsigned size) {
    uint64_t sign = mask_of(size) ^ mask_of(size) >> 1;
    return (int64_t)(((bits & mask_of(size)) ^ sign) - sign);
}

static struct operand operand_of(const ZydisDecodedInstruction *decoded,
                                 const ZydisDecodedOperand *from, uint64_t end) {
    struct operand operand = {
        .size = from->size / 8,
        .flags = (from->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? ACCESS_READS : 0) |
                 (from->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? ACCESS_WRITES : 0),
    };
    if (from->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        ZydisRegister name = from->reg.value;
        operand.base = x86_dwarf_number(name);
        operand.kind = operand.base == NO_REGISTER ? OPERAND_OTHER : OPERAND_REGISTER;
        operand.shift = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? 8 : 0;
    } else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        operand.kind = OPERAND_NUMBER;
        operand.size = 8;
        operand.number = from->imm.value.u + (from->imm.is_relative ? end : 0);
    } else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        bool is_relative = from->mem.base == ZYDIS_REGISTER_RIP;
        operand.kind = OPERAND_MEMORY;
        operand.base = x86_dwarf_number(from->mem.base);
        operand.index = x86_dwarf_number(from->mem.index);
        operand.scale = from->mem.scale;
        operand.number = (uint64_t)from->mem.disp.value + (is_relative ? end : 0);
        operand.is_thread_local = from->mem.segment == ZYDIS_REGISTER_FS;
        operand.is_incomputable =
            from->mem.segment == ZYDIS_REGISTER_GS || from->mem.type == ZYDIS_MEMOP_TYPE_VSIB;
        operand.has_short_address = decoded->address_width == 32;
    }
    return operand;
}

/* What does not decode has the length 0. */
static void decode(struct instruction *instruction) {
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, instruction->bytes, sizeof instruction->bytes,
                                           &decoded, operands)) ||
        decoded.operand_count > OPERAND_LIMIT)
        return;
    const ZydisAccessedFlags *flags = decoded.cpu_flags;
    instruction->length = decoded.length;
    instruction->mnemonic = decoded.mnemonic;
    instruction->category = decoded.meta.category;
    instruction->condition = decoded.opcode & 15;
    instruction->size = decoded.operand_width / 8;
    instruction->operand_count = decoded.operand_count;
    instruction->visible_count = decoded.operand_count_visible;
    instruction->is_repeated = decoded.attributes & ZYDIS_ATTRIB_HAS_REP;
    instruction->changed_flags =
        flags ? flags->modified | flags->set_0 | flags->set_1 | flags->undefined : 0;
    for (size_t i = 0; i < decoded.operand_count; i++)
        instruction->operands[i] =
            operand_of(&decoded, &operands[i], instruction->address + decoded.length);
}

/* Valid until the next call. Each run looks at the bytes anew, since it may be of another program.
 */
static struct instruction *instruction_at(struct machine *machine, uint64_t address) {
    struct scratch *scratch = machine->scratch;
    struct instruction *slot = &scratch->decoded[(address ^ address >> 12) % DECODED_SLOTS];
    if (slot->run == scratch->run && slot->address == address)
        return slot;
    const struct emulation *out = machine->out;
    uint8_t bytes[LONGEST_X86_INSTRUCTION] = {0};
    enum code_access access = out->source->read_code(out->context, address, bytes);
    if (!slot->length || slot->address != address ||
        memcmp(slot->bytes, bytes, sizeof bytes) != 0) {
        *slot = (struct instruction){.address = address};
        memcpy(slot->bytes, bytes, sizeof bytes);
        decode(slot);
    }
    slot->run = scratch->run;
    slot->access = access;
    slot->was_sampled = out->source->was_sampled(out->context, address);
    slot->blocks_taken = 0;
    return slot;
}

/* NULL if the current instruction may not have another. */
static struct block *block_at(struct machine *machine, uint64_t address) {
    struct scratch *scratch = machine->scratch;
    address -= address % EMULATION_BLOCK;
    size_t slot = (size_t)(hash_u64(address) % BLOCK_SLOTS);
    for (; scratch->slots[slot]; slot = (slot + 1) % BLOCK_SLOTS)
        if (scratch->blocks[scratch->slots[slot] - 1].address == address)
            return &scratch->blocks[scratch->slots[slot] - 1];
    if (scratch->block_count == BLOCK_LIMIT ||
        machine->current->blocks_taken == BLOCKS_PER_INSTRUCTION)
        return NULL;
    machine->current->blocks_taken++;
    struct block *block = &scratch->blocks[scratch->block_count++];
    scratch->slots[slot] = (uint16_t)scratch->block_count;
    block->address = address;
    memset(block->states, BYTE_UNREAD, sizeof block->states);
    return block;
}

/* Emulated stores come first, then the sample's copy of the stack, then the process as it is now.
 */
static void fill_block(const struct machine *machine, struct block *block) {
    const struct emulation *out = machine->out;
    uint8_t bytes[EMULATION_BLOCK] = {0};
    bool is_read = out->source->read_block(out->context, block->address, bytes);
    for (size_t i = 0; i < EMULATION_BLOCK; i++) {
        if (block->states[i] != BYTE_UNREAD)
            continue;
        uint64_t in_stack = block->address + i - machine->stack_start;
        bool is_copied = in_stack < out->stack.size;
        block->bytes[i] = is_copied ? out->stack.data[in_stack] : bytes[i];
        block->states[i] = is_copied || is_read ? BYTE_KNOWN : BYTE_UNKNOWN;
    }
}

static struct value load(struct machine *machine, struct value address, unsigned size) {
    uint64_t bits = 0;
    struct block *block = NULL;
    if (!address.is_known || size > sizeof bits)
        return UNKNOWN;
    for (unsigned i = 0; i < size; i++) {
        size_t at = (size_t)((address.bits + i) % EMULATION_BLOCK);
        block = block && at ? block : block_at(machine, address.bits + i);
        if (block && block->states[at] == BYTE_UNREAD)
            fill_block(machine, block);
        if (!block || block->states[at] != BYTE_KNOWN)
            return UNKNOWN;
        bits |= (uint64_t)block->bytes[at] << 8 * i;
    }
    return known(bits);
}

/* A store to an unknown address is taken to change nothing that is loaded later. */
static void store(struct machine *machine, struct value address, unsigned size,
                  struct value value) {
    struct block *block = NULL;
    for (unsigned i = 0; address.is_known && i < size; i++, value.bits >>= 8) {
        size_t at = (size_t)((address.bits + i) % EMULATION_BLOCK);
        block = block && at ? block : block_at(machine, address.bits + i);
        if (!block)
            return;
        block->bytes[at] = (uint8_t)value.bits;
        block->states[at] = value.is_known ? BYTE_KNOWN : BYTE_UNKNOWN;
    }
}

static struct value get_register(const struct machine *machine, int number, unsigned size) {
    uint64_t mask = mask_of(size);
    return (struct value){.bits = machine->registers[number] & mask,
                          .is_known = (machine->known_bits[number] & mask) == mask};
}

static void set_bits(struct machine *machine, int number, uint64_t mask, struct value value) {
    machine->registers[number] = (machine->registers[number] & ~mask) | (value.bits & mask);
    machine->known_bits[number] =
        (machine->known_bits[number] & ~mask) | (value.is_known ? mask : 0);
}

/* Writing 32 bits clears the upper half. */
static void set_register(struct machine *machine, int number, unsigned size, struct value value) {
    if (size == 4)
        set_bits(machine, number, UINT64_MAX, known(0));
    set_bits(machine, number, mask_of(size), value);
}

static struct value plus(struct value value, uint64_t more) {
    value.bits += more;
    return value;
}

static struct value address_of(struct machine *machine, const struct operand *operand) {
    unsigned size = operand->has_short_address ? 4 : 8;
    struct value base =
        operand->base == NO_REGISTER ? known(0) : get_register(machine, operand->base, size);
    struct value index =
        operand->index == NO_REGISTER ? known(0) : get_register(machine, operand->index, size);
    struct value address = {
        .bits = (base.bits + index.bits * operand->scale + operand->number) & mask_of(size),
        .is_known = base.is_known && index.is_known && !operand->is_incomputable};
    if (!operand->is_thread_local)
        return address;
    if (!machine->asked_for_thread_pointer)
        machine->thread_pointer = machine->out->source->thread_pointer(machine->out->context);
    machine->asked_for_thread_pointer = true;
    return machine->thread_pointer ? plus(address, machine->thread_pointer) : UNKNOWN;
}

/* These two take the index of one of the current instruction's operands. */
static struct value get(struct machine *machine, size_t index) {
    const struct operand *operand = &machine->current->operands[index];
    switch (operand->kind) {
    case OPERAND_REGISTER: {
        struct value value =
            get_register(machine, operand->base, operand->shift ? 2 : operand->size);
        value.bits >>= operand->shift;
        return value;
    }
    case OPERAND_NUMBER:
        return known(operand->number);
    case OPERAND_MEMORY:
        return load(machine, machine->addresses[index], operand->size);
    default:
        return UNKNOWN;
    }
}

static void set(struct machine *machine, size_t index, struct value value) {
    const struct operand *operand = &machine->current->operands[index];
    value.bits <<= operand->shift;
    if (operand->kind == OPERAND_MEMORY)
        store(machine, machine->addresses[index], operand->size, value);
    else if (operand->kind == OPERAND_REGISTER && operand->shift)
        set_bits(machine, operand->base, 0xff00, value);
    else if (operand->kind == OPERAND_REGISTER)
        set_register(machine, operand->base, operand->size, value);
}

static void set_flag(struct machine *machine, uint32_t flag, bool is_set) {
    machine->flags = is_set ? machine->flags | flag : machine->flags & ~flag;
    machine->known_flags |= flag;
}

static struct value flag_value(const struct machine *machine, uint32_t flag) {
    return (struct value){.bits = (machine->flags & flag) != 0,
                          .is_known = machine->known_flags & flag};
}

/* Sets the flags that any result sets, and returns the result cut to the instruction's size. */
static struct value with_flags(struct machine *machine, uint64_t bits) {
    unsigned size = machine->current->size;
    bits &= mask_of(size);
    set_flag(machine, ZF, !bits);
    set_flag(machine, SF, as_signed(bits, size) < 0);
    set_flag(machine, PF, !__builtin_parity((uint8_t)bits));
    return known(bits);
}

static struct value condition_of(const struct machine *machine) {
    static const uint32_t tested[] = {OF, CF, ZF, CF | ZF, SF, PF, SF | OF, SF | OF | ZF};
    unsigned condition = machine->current->condition;
    uint32_t needed = tested[condition / 2], flags = machine->flags & needed;
    bool is_less = !(flags & SF) != !(flags & OF);
    bool holds = needed & SF && needed & OF ? is_less || flags & ZF : flags != 0;
    return (struct value){.bits = holds != (condition & 1),
                          .is_known = (machine->known_flags & needed) == needed};
}

/* a + b + carry, or a - b - carry. */
static struct value add(struct machine *machine, struct value a, struct value b, struct value carry,
                        bool subtracts) {
    if (!a.is_known || !b.is_known || !carry.is_known)
        return UNKNOWN;
    unsigned size = machine->current->size;
    uint64_t other = subtracts ? ~b.bits : b.bits;
    uint64_t sum = a.bits + other + (carry.bits ^ subtracts);
    uint64_t carries = (a.bits & other) | ((a.bits | other) & ~sum);
    if (machine->current->changed_flags & CF)
        set_flag(machine, CF, (as_signed(carries, size) < 0) != subtracts);
    set_flag(machine, OF, as_signed((a.bits ^ sum) & (other ^ sum), size) < 0);
    return with_flags(machine, sum);
}

static struct value logical(struct machine *machine, struct value a, struct value b) {
    ZydisMnemonic mnemonic = machine->current->mnemonic;
    if (!a.is_known || !b.is_known)
        return UNKNOWN;
    set_flag(machine, CF, false);
    set_flag(machine, OF, false);
    return with_flags(machine, mnemonic == ZYDIS_MNEMONIC_OR     ? a.bits | b.bits
                               : mnemonic == ZYDIS_MNEMONIC_XOR  ? a.bits ^ b.bits
                               : mnemonic == ZYDIS_MNEMONIC_ANDN ? ~a.bits & b.bits
                                                                 : a.bits & b.bits);
}

/* The forms with three operands leave the flags alone. */
static void shift(struct machine *machine, uint32_t flags_known_before) {
    const struct instruction *instruction = machine->current;
    bool has_three = instruction->visible_count == 3;
    unsigned size = instruction->size, width = 8 * size;
    struct value value = get(machine, has_three), amount = get(machine, has_three + 1U);
    unsigned count = (unsigned)amount.bits & (size == 8 ? 63 : 31), turn = count % width;
    uint64_t bits = value.bits, last_out = count ? bits >> (count - 1) & 1 : 0;
    bool sets_flags = !has_three && value.is_known && amount.is_known && count < width;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHLX:
        last_out = count && count < width ? bits >> (width - count) & 1 : 0;
        bits <<= count;
        break;
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SHRX:
        bits >>= count;
        break;
    case ZYDIS_MNEMONIC_SAR:
    case ZYDIS_MNEMONIC_SARX:
        bits = (uint64_t)(as_signed(bits, size) >> count);
        break;
    default:
        turn = instruction->mnemonic == ZYDIS_MNEMONIC_ROL ? turn : (width - turn) % width;
        bits = turn ? bits << turn | bits >> (width - turn) : bits;
        sets_flags = false;
    }
    if (amount.is_known && !count) {
        machine->known_flags = flags_known_before;
    } else if (sets_flags) {
        with_flags(machine, bits);
        set_flag(machine, CF, last_out);
    }
    set(machine, 0, (struct value){.bits = bits, .is_known = value.is_known && amount.is_known});
}

/* False for the forms that are not emulated. */
static bool multiply(struct machine *machine) {
    const struct instruction *instruction = machine->current;
    unsigned size = instruction->size, count = instruction->visible_count;
    bool is_mulx = instruction->mnemonic == ZYDIS_MNEMONIC_MULX;
    bool is_signed = instruction->mnemonic == ZYDIS_MNEMONIC_IMUL;
    struct value b = get(machine, count - 1);
    struct value a = count == 1 || is_mulx ? get_register(machine, is_mulx ? RDX : RAX, size)
                                           : get(machine, count - 2);
    if (!a.is_known || !b.is_known)
        return false;
    __uint128_t product =
        is_signed ? (__uint128_t)((__int128_t)as_signed(a.bits, size) * as_signed(b.bits, size))
                  : (__uint128_t)a.bits * b.bits;
    struct value low = known((uint64_t)product), high = known((uint64_t)(product >> 8 * size));
    if (is_mulx) {
        set(machine, 1, low);
        set(machine, 0, high);
        return true;
    }
    bool overflows = is_signed ? (__int128_t)product != as_signed(low.bits, size) : high.bits != 0;
    set_flag(machine, CF, overflows);
    set_flag(machine, OF, overflows);
    if (size == 1) {
        set_register(machine, RAX, 2, low);
    } else if (count == 1) {
        set_register(machine, RAX, size, low);
        set_register(machine, RDX, size, high);
    } else {
        set(machine, 0, low);
    }
    return true;
}

/* Compilers give a division a dividend of one register's size, and only that is emulated. */
static bool divide(struct machine *machine) {
    unsigned size = machine->current->size;
    bool is_signed = machine->current->mnemonic == ZYDIS_MNEMONIC_IDIV;
    struct value low = get_register(machine, RAX, size), high = get_register(machine, RDX, size);
    if (size == 1) {
        high = get_register(machine, RAX, 2);
        high.bits >>= 8;
    }
    struct value divisor = get(machine, 0);
    int64_t a = as_signed(low.bits, size), b = as_signed(divisor.bits, size);
    if (!low.is_known || !high.is_known || !divisor.is_known || !b ||
        high.bits != (is_signed && a < 0 ? mask_of(size) : 0) || (a == INT64_MIN && b == -1))
        return false;
    uint64_t rest = is_signed ? (uint64_t)(a % b) : low.bits % divisor.bits;
    set_register(machine, RAX, size,
                 known(is_signed ? (uint64_t)(a / b) : low.bits / divisor.bits));
    if (size == 1)
        set_bits(machine, RAX, 0xff00, known(rest << 8));
    else
        set_register(machine, RDX, size, known(rest));
    return true;
}

static bool count_bits(struct machine *machine) {
    struct value value = get(machine, 1);
    if (!value.is_known || !value.bits)
        return false;
    int highest = 63 - __builtin_clzll(value.bits), width = 8 * machine->current->size;
    ZydisMnemonic mnemonic = machine->current->mnemonic;
    int result = mnemonic == ZYDIS_MNEMONIC_POPCNT  ? __builtin_popcountll(value.bits)
                 : mnemonic == ZYDIS_MNEMONIC_BSR   ? highest
                 : mnemonic == ZYDIS_MNEMONIC_LZCNT ? width - 1 - highest
                                                    : __builtin_ctzll(value.bits);
    bool flags_the_result = mnemonic == ZYDIS_MNEMONIC_LZCNT || mnemonic == ZYDIS_MNEMONIC_TZCNT;
    set_flag(machine, ZF, flags_the_result && !result);
    set(machine, 0, known((uint64_t)result));
    return true;
}

static bool compare_and_exchange(struct machine *machine) {
    unsigned size = machine->current->size;
    struct value found = get(machine, 0);
    struct value difference = add(machine, get_register(machine, RAX, size), found, known(0), true);
    if (difference.is_known && difference.bits)
        set_register(machine, RAX, size, found);
    else if (difference.is_known)
        set(machine, 0, get(machine, 1));
    return difference.is_known;
}

/* One element of a movs or a stos. */
static bool move_string(struct machine *machine) {
    const struct instruction *instruction = machine->current;
    struct value left = instruction->is_repeated ? get_register(machine, RCX, 8) : known(1);
    if (!left.is_known || !left.bits)
        return left.is_known;
    set(machine, 0, get(machine, 1));
    for (size_t i = 0; i < 2; i++)
        if (instruction->operands[i].kind == OPERAND_MEMORY)
            machine->registers[instruction->operands[i].base] += instruction->operands[i].size;
    if (instruction->is_repeated && --machine->registers[RCX])
        machine->next = instruction->address;
    return true;
}

static void push(struct machine *machine, struct value value) {
    machine->registers[RSP] -= 8;
    store(machine, get_register(machine, RSP, 8), 8, value);
}

static struct value pop(struct machine *machine) {
    struct value value = load(machine, get_register(machine, RSP, 8), 8);
    machine->registers[RSP] += 8;
    return value;
}

/* As in `xor %eax,%eax`, whose result does not depend on the register. */
static bool has_one_register_twice(const struct instruction *instruction) {
    const struct operand *a = &instruction->operands[0], *b = &instruction->operands[1];
    return a->kind == OPERAND_REGISTER && b->kind == OPERAND_REGISTER && a->base == b->base &&
           a->shift == b->shift;
}

static void combine(struct machine *machine, struct value carry) {
    const struct instruction *instruction = machine->current;
    ZydisMnemonic mnemonic = instruction->mnemonic;
    bool subtracts = mnemonic == ZYDIS_MNEMONIC_SUB || mnemonic == ZYDIS_MNEMONIC_SBB ||
                     mnemonic == ZYDIS_MNEMONIC_CMP;
    bool adds = mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_ADC ||
                mnemonic == ZYDIS_MNEMONIC_XADD;
    bool cancels =
        (subtracts || mnemonic == ZYDIS_MNEMONIC_XOR) && has_one_register_twice(instruction);
    struct value a = cancels ? known(0) : get(machine, 0), b = cancels ? known(0) : get(machine, 1);
    carry = mnemonic == ZYDIS_MNEMONIC_ADC || mnemonic == ZYDIS_MNEMONIC_SBB ? carry : known(0);
    struct value result =
        adds || subtracts ? add(machine, a, b, carry, subtracts) : logical(machine, a, b);
    if (mnemonic == ZYDIS_MNEMONIC_XADD)
        set(machine, 1, a);
    if (instruction->operands[0].flags & ACCESS_WRITES)
        set(machine, 0, result);
}

static struct value sign_extended(struct value value, unsigned size) {
    value.bits = (uint64_t)as_signed(value.bits, size);
    return value;
}

/* Runs an instruction that only copies or widens a value. False for any other. */
static bool move_data(struct machine *machine) {
    const struct instruction *instruction = machine->current;
    const struct operand *operands = instruction->operands;
    struct value value;
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
        set(machine, 0, get(machine, 1));
        return true;
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CWDE:
    case ZYDIS_MNEMONIC_CDQE:
        set(machine, 0, sign_extended(get(machine, 1), operands[1].size));
        return true;
    case ZYDIS_MNEMONIC_CDQ:
    case ZYDIS_MNEMONIC_CQO:
        value = get_register(machine, RAX, instruction->size);
        value.bits = as_signed(value.bits, instruction->size) < 0 ? UINT64_MAX : 0;
        set_register(machine, RDX, instruction->size, value);
        return true;
    case ZYDIS_MNEMONIC_LEA:
        set(machine, 0, machine->addresses[1]);
        return true;
    case ZYDIS_MNEMONIC_XCHG:
        value = get(machine, 0);
        set(machine, 0, get(machine, 1));
        set(machine, 1, value);
        return true;
    case ZYDIS_MNEMONIC_MOVSB:
    case ZYDIS_MNEMONIC_MOVSQ:
    case ZYDIS_MNEMONIC_STOSB:
    case ZYDIS_MNEMONIC_STOSD:
    case ZYDIS_MNEMONIC_STOSQ:
        return move_string(machine);
    case ZYDIS_MNEMONIC_PUSH:
        push(machine, get(machine, 0));
        return true;
    case ZYDIS_MNEMONIC_POP:
        set(machine, 0, pop(machine));
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        set_register(machine, RSP, 8, get_register(machine, RBP, 8));
        set_register(machine, RBP, 8, pop(machine));
        return true;
    default:
        return false;
    }
}

/* Runs an instruction that does not jump. False if all that it writes is to be unknown. */
static bool compute(struct machine *machine) {
    const struct instruction *instruction = machine->current;
    const struct operand *operands = instruction->operands;
    uint32_t flags_known_before = machine->known_flags;
    struct value carry = flag_value(machine, CF), value;
    machine->known_flags &= ~instruction->changed_flags;
    machine->has_set_flags |= (instruction->changed_flags & ALL_FLAGS) != 0;
    if (instruction->category == ZYDIS_CATEGORY_SETCC) {
        set(machine, 0, condition_of(machine));
        return true;
    }
    if (instruction->category == ZYDIS_CATEGORY_CMOV) {
        value = condition_of(machine);
        set(machine, 0, value.is_known ? get(machine, (size_t)value.bits) : UNKNOWN);
        return true;
    }
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_ADC:
    case ZYDIS_MNEMONIC_XADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_SBB:
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_XOR:
        combine(machine, carry);
        return true;
    case ZYDIS_MNEMONIC_ANDN:
        set(machine, 0, logical(machine, get(machine, 1), get(machine, 2)));
        return true;
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        set(machine, 0,
            add(machine, get(machine, 0), known(1), known(0),
                instruction->mnemonic == ZYDIS_MNEMONIC_DEC));
        return true;
    case ZYDIS_MNEMONIC_NEG:
        set(machine, 0, add(machine, known(0), get(machine, 0), known(0), true));
        return true;
    case ZYDIS_MNEMONIC_NOT:
        value = get(machine, 0);
        value.bits = ~value.bits;
        set(machine, 0, value);
        return true;
    case ZYDIS_MNEMONIC_BSWAP:
        value = get(machine, 0);
        value.bits = __builtin_bswap64(value.bits) >> (instruction->size == 8 ? 0 : 32);
        set(machine, 0, value);
        return true;
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHLX:
    case ZYDIS_MNEMONIC_SHR:
    case ZYDIS_MNEMONIC_SHRX:
    case ZYDIS_MNEMONIC_SAR:
    case ZYDIS_MNEMONIC_SARX:
    case ZYDIS_MNEMONIC_ROL:
    case ZYDIS_MNEMONIC_ROR:
    case ZYDIS_MNEMONIC_RORX:
        shift(machine, flags_known_before);
        return true;
    case ZYDIS_MNEMONIC_IMUL:
    case ZYDIS_MNEMONIC_MUL:
    case ZYDIS_MNEMONIC_MULX:
        return multiply(machine);
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
        return divide(machine);
    case ZYDIS_MNEMONIC_POPCNT:
    case ZYDIS_MNEMONIC_BSF:
    case ZYDIS_MNEMONIC_BSR:
    case ZYDIS_MNEMONIC_LZCNT:
    case ZYDIS_MNEMONIC_TZCNT:
        return count_bits(machine);
    case ZYDIS_MNEMONIC_BT: {
        struct value bit = get(machine, 1);
        value = operands[0].kind == OPERAND_REGISTER ? get(machine, 0) : UNKNOWN;
        if (value.is_known && bit.is_known)
            set_flag(machine, CF, value.bits >> bit.bits % (UINT64_C(8) * instruction->size) & 1);
        return true;
    }
    case ZYDIS_MNEMONIC_CMPXCHG:
        return compare_and_exchange(machine);
    default:
        return move_data(machine);
    }
}

static bool jumps(const struct instruction *instruction) {
    ZydisInstructionCategory category = instruction->category;
    return category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR ||
           category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET;
}

/* Whether a sample ever came in the straight code from `address`, before that joins `other_side`.
 */
static bool side_was_sampled(struct machine *machine, uint64_t address, uint64_t other_side) {
    for (int i = 0; i < SIDE_LENGTH && address != other_side; i++) {
        const struct instruction *instruction = instruction_at(machine, address);
        if (instruction->was_sampled || !instruction->length || jumps(instruction))
            return instruction->was_sampled;
        address += instruction->length;
    }
    return false;
}

/* This looks at other instructions, and so leaves `current` void. */
static uint64_t guess_side(struct machine *machine, uint64_t one, uint64_t other) {
    bool has_one = side_was_sampled(machine, one, other);
    bool has_other = side_was_sampled(machine, other, one);
    uint64_t chance = hash_u64(++machine->out->seed);
    if (!machine->is_in_doubt || machine->depth < machine->depth_of_doubt)
        machine->depth_of_doubt = machine->depth;
    machine->is_in_doubt = true;
    if (has_one == has_other)
        return chance & 1 ? one : other;
    bool explores = machine->out->explores && chance % EXPLORING_ODDS == 0;
    machine->has_explored |= explores;
    return has_one != explores ? one : other;
}

/* Sets `next`. False if that is not known. */
static bool jump(struct machine *machine) {
    const struct instruction *instruction = machine->current;
    ZydisInstructionCategory category = instruction->category;
    struct value target = category == ZYDIS_CATEGORY_RET ? pop(machine) : get(machine, 0);
    if (category == ZYDIS_CATEGORY_CALL)
        push(machine, known(machine->next));
    machine->depth += (category == ZYDIS_CATEGORY_CALL) - (category == ZYDIS_CATEGORY_RET);
    if (category != ZYDIS_CATEGORY_COND_BR) {
        machine->next = target.bits;
        return target.is_known;
    }
    struct value is_taken = condition_of(machine);
    /* Those that test rcx or begin a transaction have a register as their second operand. */
    if (instruction->operands[1].kind == OPERAND_REGISTER ||
        instruction->operands[2].kind == OPERAND_REGISTER || !machine->has_set_flags)
        return false;
    if (!is_taken.is_known)
        machine->next = guess_side(machine, target.bits, machine->next);
    else if (is_taken.bits)
        machine->next = target.bits;
    return true;
}

static bool touches_memory(const struct instruction *instruction) {
    switch (instruction->category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
        return false;
    default:
        return true;
    }
}

/* Works out the addresses before the instruction changes any register. */
static void note_accesses(struct machine *machine) {
    const struct instruction *instruction = machine->current;
    bool is_doubtful = machine->is_in_doubt || machine->has_explored;
    for (size_t i = 0; i < instruction->operand_count; i++) {
        const struct operand *operand = &instruction->operands[i];
        if (operand->kind != OPERAND_MEMORY)
            continue;
        struct value address = machine->addresses[i] = address_of(machine, operand);
        bool is_implied = i >= instruction->visible_count;
        if (!operand->flags || operand->is_thread_local || !touches_memory(instruction) ||
            (is_implied && instruction->category != ZYDIS_CATEGORY_STRINGOP))
            continue;
        vec_push(&machine->out->accesses,
                 (struct emulated_access){
                     .instruction = instruction->address,
                     .address = address.is_known ? address.bits : 0,
                     .size = (uint8_t)(operand->size < CACHE_LINE ? operand->size : CACHE_LINE),
                     .flags = operand->flags | (is_doubtful ? ACCESS_DOUBTFUL : 0),
                     .has_address = address.is_known,
                 });
    }
}

/* At the first instruction of an opaque function. */
static bool return_unknown(struct machine *machine) {
    for (int i = 0; i < EMULATED_REGISTERS; i++)
        machine->known_bits[i] = X86_CALLER_SAVED >> i & 1 ? 0 : machine->known_bits[i];
    machine->known_flags = 0;
    machine->depth--;
    struct value caller = pop(machine);
    machine->next = caller.bits;
    return caller.is_known;
}

static bool traps(const struct instruction *instruction) {
    return !instruction->length || instruction->category == ZYDIS_CATEGORY_INTERRUPT ||
           instruction->mnemonic == ZYDIS_MNEMONIC_UD2 ||
           instruction->mnemonic == ZYDIS_MNEMONIC_HLT;
}

static enum emulation_end run(struct machine *machine) {
    struct emulation *out = machine->out;
    for (bool has_returned = true; out->steps < out->step_limit; out->steps++) {
        struct instruction *instruction = machine->current = instruction_at(machine, out->pc);
        if (instruction->access == CODE_OPAQUE && !has_returned && return_unknown(machine)) {
            out->pc = machine->next;
            has_returned = true;
            continue;
        }
        if (instruction->access != CODE_PRESENT || traps(instruction))
            return EMULATION_LOST;
        if (instruction->category == ZYDIS_CATEGORY_SYSCALL)
            return EMULATION_AT_SYSTEM_CALL;
        machine->is_in_doubt &=
            !instruction->was_sampled || machine->depth > machine->depth_of_doubt;
        machine->next = out->pc + instruction->length;
        has_returned = instruction->category == ZYDIS_CATEGORY_RET;
        note_accesses(machine);
        if (jumps(instruction)) {
            if (!jump(machine))
                return EMULATION_LOST;
        } else if (!compute(machine)) {
            for (size_t i = 0; i < instruction->operand_count; i++)
                if (instruction->operands[i].flags & ACCESS_WRITES)
                    set(machine, i, UNKNOWN);
        }
        out->pc = machine->next;
    }
    return EMULATION_AT_LIMIT;
}

void x86_emulate(struct emulation *emulation) {
    emulation->scratch = emulation->scratch ?: memory_new(1, sizeof(struct scratch));
    struct machine machine = {
        .out = emulation, .scratch = emulation->scratch, .stack_start = emulation->registers[RSP]};
    machine.scratch->run++;
    machine.scratch->block_count = 0;
    memset(machine.scratch->slots, 0, sizeof machine.scratch->slots);
    memcpy(machine.registers, emulation->registers, sizeof machine.registers);
    memset(machine.known_bits, 0xff, sizeof machine.known_bits);
    emulation->steps = 0;
    emulation->accesses.len = 0;
    emulation->end = run(&machine);
    if (emulation->end == EMULATION_LOST && !machine.has_set_flags)
        emulation->steps = 0;
    memcpy(emulation->registers, machine.registers, sizeof machine.registers);
    emulation->known_registers = 0;
    for (int i = 0; i < EMULATED_REGISTERS; i++)
        emulation->known_registers |= (uint16_t)((machine.known_bits[i] == UINT64_MAX) << i);
}
