/* AArch64, ARM and Thumb through Capstone. */
#include "base/late_library.h"
#include "base/memory.h"
#include "symbols/code/disassembler.h"

#include <capstone.h>

#define LIBRARY_OF(version) LIBRARY_NAME(version)
#define LIBRARY_NAME(version) "libcapstone.so." #version
#define FUNCTION(name) LATE_FUNCTION(cs_, name)
#define LOAD(name) LATE_BIND(cs, handle, cs_, name)

/* Relocating its tables takes 2 ms, a tenth of a small report. */
struct capstone {
    FUNCTION(open);
    FUNCTION(option);
    FUNCTION(malloc);
    FUNCTION(disasm_iter);
    FUNCTION(free);
    FUNCTION(close);
};

/* The library stays loaded. */
static bool load(struct capstone *cs) {
    void *handle = dlopen(LIBRARY_OF(CS_API_MAJOR), RTLD_LAZY);
    return handle && LOAD(open) && LOAD(option) && LOAD(malloc) && LOAD(disasm_iter) &&
           LOAD(free) && LOAD(close);
}

struct arm_decoder {
    struct capstone cs;
    const struct machine_code *code;
    bool is_64_bit;
    csh handle;
    cs_insn *decoded; /* NULL if Capstone is missing, or lacks the architecture */
    uint8_t *kinds;   /* an enum mark_kind for each byte */
    bool infer_data;  /* no mark says where the data is */
    struct disassembly *disassembly;
};

/* ARM instructions nearly all start with the condition "always", and Thumb pairs seldom do. */
static enum mark_kind guess_instruction_set(const struct machine_code *code) {
    size_t always = 0, words = 0;
    for (struct cursor in = cursor_of(code->bytes); in.left >= 4; words++)
        always += cursor_u32(&in) >> 28 == 0xe;
    return code->address % 4 == 0 && always * 5 >= words * 2 ? MARK_NATIVE : MARK_THUMB;
}

static void mark(struct arm_decoder *arm, uint64_t address, uint64_t size, enum mark_kind kind) {
    uint64_t at = address - arm->code->address, total = arm->code->bytes.size;
    if (at < total)
        memset(arm->kinds + at, (int)kind, (size_t)(size < total - at ? size : total - at));
}

static void apply_marks(struct arm_decoder *arm) {
    const struct machine_code *code = arm->code;
    mark(arm, code->address, UINT64_MAX,
         arm->is_64_bit ? MARK_NATIVE : guess_instruction_set(code));
    arm->infer_data = true;
    vec_for_each (at, &code->marks) {
        uint64_t size = at == vec_last(&code->marks) ? UINT64_MAX : at[1].address - at->address;
        bool is_foreign = arm->is_64_bit && at->kind == MARK_THUMB;
        mark(arm, at->address, size, is_foreign ? MARK_DATA : at->kind);
        arm->infer_data &= at->kind != MARK_DATA;
    }
}

/* The offsets that follow tbb or tbh end where the first case that they point to begins. */
static void mark_jump_table(struct arm_decoder *arm, uint64_t address, size_t entry_size) {
    struct cursor in = cursor_at(arm->code->bytes, address - arm->code->address);
    uint64_t size = 0;
    for (uint64_t end = UINT64_MAX; size < end && in.left >= entry_size; size += entry_size) {
        uint64_t target = 2 * cursor_uint(&in, entry_size);
        if (target <= size)
            break;
        end = target < end ? target : end;
    }
    mark(arm, address, size + size % 2, MARK_DATA);
}

/* Capstone spells a target last, as #0x1234. */
static void refer_to_code(struct arm_decoder *arm, struct instruction *instruction,
                          uint64_t target) {
    instruction->reference = REFERENCE_CODE;
    instruction->target = target;
    char *number = strrchr(arm->decoded->op_str, '#');
    if (number)
        *number = '\0';
}

static void refer_to_literal(struct arm_decoder *arm, struct instruction *instruction,
                             uint64_t target, size_t size) {
    instruction->reference = REFERENCE_MEMORY;
    instruction->target = target;
    if (arm->infer_data && target > instruction->address)
        mark(arm, target, size, MARK_DATA);
}

static void describe_aarch64(struct arm_decoder *arm, struct instruction *instruction) {
    const cs_arm64 *detail = &arm->decoded->detail->arm64;
    switch (arm->decoded->id) {
    case ARM64_INS_B:
    case ARM64_INS_BR:
        instruction->flow = detail->cc == ARM64_CC_INVALID ? FLOW_JUMP : FLOW_BRANCH;
        break;
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        instruction->flow = FLOW_BRANCH;
        break;
    case ARM64_INS_BL:
    case ARM64_INS_BLR:
        instruction->flow = FLOW_CALL;
        break;
    case ARM64_INS_RET:
        instruction->flow = FLOW_RETURN;
        return;
    default:
        return;
    }
    const cs_arm64_op *last = detail->op_count ? &detail->operands[detail->op_count - 1] : NULL;
    if (last && last->type == ARM64_OP_IMM)
        refer_to_code(arm, instruction, (uint64_t)last->imm);
}

static bool names_register(const cs_arm *detail, arm_reg wanted) {
    for (size_t i = 0; i < detail->op_count; i++)
        if (detail->operands[i].type == ARM_OP_REG && detail->operands[i].reg == (int)wanted)
            return true;
    return false;
}

static enum flow arm_flow(const cs_insn *decoded) {
    const cs_arm *detail = &decoded->detail->arm;
    bool always = detail->cc == ARM_CC_AL || detail->cc == ARM_CC_INVALID;
    switch (decoded->id) {
    case ARM_INS_B:
    case ARM_INS_TBB:
    case ARM_INS_TBH:
        return always ? FLOW_JUMP : FLOW_BRANCH;
    case ARM_INS_CBZ:
    case ARM_INS_CBNZ:
        return FLOW_BRANCH;
    case ARM_INS_BL:
    case ARM_INS_BLX:
        return FLOW_CALL;
    case ARM_INS_BX:
        return !always ? FLOW_BRANCH : names_register(detail, ARM_REG_LR) ? FLOW_RETURN : FLOW_JUMP;
    case ARM_INS_POP:
        return !names_register(detail, ARM_REG_PC) ? FLOW_NEXT : always ? FLOW_RETURN : FLOW_BRANCH;
    default:
        return FLOW_NEXT;
    }
}

static void describe_arm(struct arm_decoder *arm, struct instruction *instruction, bool is_thumb) {
    const cs_arm *detail = &arm->decoded->detail->arm;
    unsigned id = arm->decoded->id;
    instruction->flow = arm_flow(arm->decoded);
    if (!detail->op_count)
        return;
    const cs_arm_op *last = &detail->operands[detail->op_count - 1];
    if (instruction->flow != FLOW_NEXT && last->type == ARM_OP_IMM)
        refer_to_code(arm, instruction, (uint32_t)last->imm);
    if (last->type != ARM_OP_MEM || last->mem.base != ARM_REG_PC)
        return;
    uint64_t pc = instruction->address + (is_thumb ? 4 : 8);
    if ((id == ARM_INS_TBB || id == ARM_INS_TBH) && arm->infer_data) {
        mark_jump_table(arm, pc, id == ARM_INS_TBB ? 1 : 2);
    } else if (last->mem.index == ARM_REG_INVALID &&
               (id == ARM_INS_LDR || id == ARM_INS_LDRD || id == ARM_INS_VLDR)) {
        int loaded = detail->operands[0].reg;
        bool is_wide = id == ARM_INS_LDRD || (loaded >= ARM_REG_D0 && loaded <= ARM_REG_D31);
        refer_to_literal(arm, instruction, (pc & ~UINT64_C(3)) + (uint64_t)last->mem.disp,
                         is_wide ? 8 : 4);
    }
}

/* `bytes` are all of one kind. Capstone does not know every extension, but the length of an
 * instruction shows in its first bits, so one that it lacks does not put the rest out of step. */
static void decode(struct arm_decoder *arm, struct span bytes, uint64_t address, bool is_thumb) {
    size_t size = is_thumb && bytes.size >= 2 && bytes.data[1] < 0xe8 ? 2 : 4;
    if (size > bytes.size) {
        disassembly_add_data(arm->disassembly, address, ".byte", (struct span){bytes.data, 1});
        return;
    }
    struct span rest = {bytes.data, size};
    uint64_t next = address;
    if (arm->decoded && !arm->is_64_bit)
        arm->cs.option(arm->handle, CS_OPT_MODE, is_thumb ? CS_MODE_THUMB : CS_MODE_ARM);
    if (!arm->decoded ||
        !arm->cs.disasm_iter(arm->handle, &rest.data, &rest.size, &next, arm->decoded)) {
        disassembly_add_data(arm->disassembly, address, ".inst", (struct span){bytes.data, size});
        return;
    }
    struct instruction instruction = {.address = address, .size = (uint8_t)size};
    if (arm->is_64_bit)
        describe_aarch64(arm, &instruction);
    else
        describe_arm(arm, &instruction, is_thumb);
    instruction.mnemonic = arena_string(&arm->disassembly->arena, arm->decoded->mnemonic);
    instruction.operands = arena_string(&arm->disassembly->arena, arm->decoded->op_str);
    vec_push(&arm->disassembly->instructions, instruction);
}

static void add_literal(struct disassembly *disassembly, struct span bytes, uint64_t address) {
    static const char *const directives[] = {[1] = ".byte", [2] = ".short", [4] = ".word"};
    size_t size = 4;
    while (size > bytes.size || address % size)
        size /= 2;
    disassembly_add_data(disassembly, address, directives[size], (struct span){bytes.data, size});
}

void disassemble_arm(const struct arch *arch, const struct machine_code *code,
                     struct disassembly *disassembly) {
    AUTO_FREE uint8_t *kinds = memory_new(code->bytes.size, 1);
    struct arm_decoder arm = {.code = code,
                              .is_64_bit = arch->word_size == 8,
                              .kinds = kinds,
                              .disassembly = disassembly};
    if (load(&arm.cs) && arm.cs.open(arm.is_64_bit ? CS_ARCH_ARM64 : CS_ARCH_ARM, CS_MODE_ARM,
                                     &arm.handle) == CS_ERR_OK) {
        arm.cs.option(arm.handle, CS_OPT_DETAIL, CS_OPT_ON);
        arm.decoded = arm.cs.malloc(arm.handle);
    }
    disassembly->lacks_decoder = !arm.decoded;
    apply_marks(&arm);
    for (size_t at = 0; at < code->bytes.size; at += vec_last(&disassembly->instructions)->size) {
        struct span alike = {code->bytes.data + at, 1};
        while (alike.size < 4 && at + alike.size < code->bytes.size &&
               kinds[at + alike.size] == kinds[at])
            alike.size++;
        if (kinds[at] == MARK_DATA)
            add_literal(disassembly, alike, code->address + at);
        else
            decode(&arm, alike, code->address + at, kinds[at] == MARK_THUMB);
    }
    if (arm.decoded)
        arm.cs.free(arm.decoded, 1);
    if (arm.handle)
        arm.cs.close(&arm.handle);
}
