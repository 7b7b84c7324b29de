/* The codes describe only the prologue, backwards. An epilogue has a prescribed form instead, and
 * is recognised by its instructions. */
#include "unwind/pe_rule.h"

enum operation {
    PUSH_REGISTER = 0,
    ALLOCATE_LARGE = 1,
    ALLOCATE_SMALL = 2,
    SET_FRAME_REGISTER = 3,
    SAVE_REGISTER = 4,
    SAVE_REGISTER_FAR = 5,
    DESCRIBE_EPILOGUE = 6,
    SAVE_VECTOR = 8,
    SAVE_VECTOR_FAR = 9,
    PUSH_MACHINE_FRAME = 10,
};

enum {
    WORD = 8,
    REGISTERS = 16,
};

static const uint8_t dwarf_numbers[REGISTERS] = {0, 2, 1,  3,  7,  6,  4,  5,
                                                 8, 9, 10, 11, 12, 13, 14, 15};

/* A frame, as far as its prologue has been undone. Offsets count from the sp that the prologue
 * left, which the function may have lowered since if it has a frame register. */
struct layout {
    int64_t size;
    struct {
        enum {
            UNSAVED,
            PUSHED,
            STORED /* its offset counts from `store_base` */
        } how;
        int64_t offset;
    } saves[REGISTERS]; /* by DWARF number */
    int64_t store_base;
    bool has_frame_register, is_machine_frame;
    uint8_t frame_register;
    int64_t frame_register_offset;
};

static void push(struct layout *layout, uint8_t number) {
    layout->saves[number].how = PUSHED;
    layout->saves[number].offset = layout->size;
    layout->size += WORD;
}

/* The operand in the slots after a code, in bytes. */
static int64_t read_operand(struct cursor *in, enum operation operation, uint8_t detail) {
    bool is_far = operation == SAVE_REGISTER_FAR || operation == SAVE_VECTOR_FAR ||
                  (operation == ALLOCATE_LARGE && detail);
    if (is_far)
        return cursor_u32(in);
    bool is_near =
        operation == SAVE_REGISTER || operation == SAVE_VECTOR || operation == ALLOCATE_LARGE;
    return is_near ? (int64_t)cursor_u16(in) * WORD : 0;
}

/* Undoes the instructions that end within `progress` bytes of the start of their function. */
static bool undo_codes(const struct pe_unwind_info *info, uint64_t progress,
                       struct layout *layout) {
    struct cursor in = cursor_of(info->codes);
    while (in.left) {
        uint8_t end = cursor_u8(&in), code = cursor_u8(&in), detail = code >> 4;
        enum operation operation = code & 15;
        int64_t operand = read_operand(&in, operation, detail);
        if (end > progress)
            continue;
        switch (operation) {
        case PUSH_REGISTER:
            push(layout, dwarf_numbers[detail]);
            break;
        case ALLOCATE_LARGE:
        case ALLOCATE_SMALL:
            layout->size += operation == ALLOCATE_LARGE ? operand : (int64_t)(detail + 1) * WORD;
            break;
        case SET_FRAME_REGISTER:
            layout->has_frame_register = true;
            layout->frame_register = dwarf_numbers[info->frame_register];
            layout->frame_register_offset = layout->size + info->frame_offset;
            layout->store_base = layout->size;
            break;
        case SAVE_REGISTER:
        case SAVE_REGISTER_FAR:
            layout->saves[dwarf_numbers[detail]].how = STORED;
            layout->saves[dwarf_numbers[detail]].offset = operand;
            break;
        case PUSH_MACHINE_FRAME:
            layout->is_machine_frame = true;
            layout->size += detail ? WORD : 0; /* an error code */
            break;
        case DESCRIBE_EPILOGUE:
        case SAVE_VECTOR:
        case SAVE_VECTOR_FAR:
            break;
        default:
            return false;
        }
    }
    return !in.failed;
}

static struct rule rule_of(const struct arch *arch, const struct layout *layout) {
    struct rule rule = {.kind = layout->is_machine_frame ? RULE_MACHINE_FRAME : RULE_OFFSETS};
    int64_t cfa = layout->size + WORD;
    if (!rule_set_cfa(&rule, layout->has_frame_register ? layout->frame_register : arch->sp,
                      cfa - layout->frame_register_offset))
        return rule_end(STACK_TOO_DEEP);
    rule_save(&rule, arch->ra, -WORD);
    for (unsigned number = 0; number < REGISTERS; number++) {
        int64_t base = layout->saves[number].how == STORED ? layout->store_base : 0;
        if (layout->saves[number].how != UNSAVED && number != arch->sp &&
            !rule_save(&rule, number, base + layout->saves[number].offset - cfa))
            rule.lost |= 1U << number;
    }
    return rule;
}

struct rule pe_leaf_rule(const struct arch *arch) {
    return rule_of(arch, &(struct layout){0});
}

static struct rule rule_by_codes(const struct code_place *place, struct pe_function function,
                                 uint64_t address) {
    struct layout layout = {0};
    struct pe_unwind_info info;
    /* The prologues further up a chain are over. */
    uint64_t progress = address - function.start;
    for (int i = 0; i < PE_CHAIN_LIMIT; i++, function = info.parent, progress = UINT64_MAX) {
        if (!pe_read_unwind_info(&place->image->pe, &function, &info) ||
            !undo_codes(&info, progress, &layout))
            break;
        *place->work += info.codes.size;
        if (!info.is_chained)
            return rule_of(place->image->arch, &layout);
    }
    return rule_end(STACK_BAD_TABLES);
}

/* Compilers mark a jump through a register with REX.W if it is a tail call, and not a switch. */
static bool leaves(const struct instruction *instruction, struct span code) {
    return instruction->flow == FLOW_LEAVE ||
           (instruction->flow == FLOW_INDIRECT_JUMP && (code.data[0] & 0xf8) == 0x48);
}

static bool is_pop(const struct arch *arch, const struct instruction *instruction) {
    const struct effect *effects = instruction->effects;
    return instruction->effect_count == 2 && effects[0].kind == EFFECT_LOAD &&
           effects[0].base == arch->sp && effects[0].number < REGISTERS &&
           effects[1].number == arch->sp;
}

/* An epilogue raises sp, pops registers, and returns or jumps. The codes hold until sp has moved.
 */
static bool rule_in_epilogue(const struct code_place *place, struct rule *rule) {
    const struct image *image = place->image;
    struct layout layout = {0};
    struct instruction next;
    uint64_t address = place->address;
    for (;; address += next.size) {
        instruction_decode(SET_X86_64, image_code_at(image, address), &next);
        if (!is_pop(image->arch, &next) || layout.size == (int64_t)REGISTERS * WORD)
            break;
        push(&layout, next.effects[0].number);
    }
    bool jumps = next.flow == FLOW_JUMP && !next.conditional;
    if (!jumps && !leaves(&next, image_code_at(image, address)))
        return false;
    /* A lone jump may be a tail call, or lead to another part of this function. Either way the
     * frame is as its target expects it. */
    struct pe_function function;
    uint64_t target = address + (uint64_t)next.distance;
    *rule = jumps && !layout.size && pe_find_function(&image->pe, target, &function)
                ? rule_by_codes(place, function, target)
                : rule_of(image->arch, &layout);
    return true;
}

/* Where the system enters a thread: to run it, and before that to initialise its DLLs. */
static bool is_root(const struct pe_file *pe, const struct pe_function *function) {
    return function->start == pe_find_export(pe, "RtlUserThreadStart") ||
           function->start == pe_find_export(pe, "LdrInitializeThunk");
}

struct rule pe_rule(const struct code_place *place, const struct pe_function *function) {
    struct rule rule;
    if (is_root(&place->image->pe, function))
        return rule_end(STACK_WHOLE);
    if (!place->after_call && rule_in_epilogue(place, &rule))
        return rule;
    rule = rule_by_codes(place, *function, place->address);
    /* A system call calls back through this one, as to a window procedure. Without a machine frame,
     * as in Wine 8, only the other stack tells where that call was made. */
    bool has_no_caller =
        rule.kind == RULE_OFFSETS &&
        function->start == pe_find_export(&place->image->pe, "KiUserCallbackDispatcher");
    return has_no_caller ? rule_end(STACK_ELSEWHERE) : rule;
}
