#include "runtimes/v8/safepoints.h"

/* A translation is opcodes with operands in LEB128. These are those of V8 13.6 to 14.6. */
enum {
    LAST_INTERPRETED_FRAME = 1,
    BEGIN = 14, /* and the next */
    /* The operand says how many of an earlier translation's operations, at the same places, to
     * repeat. Higher opcodes include it. */
    REPEAT = 44,
    OPERATION_LIMIT = 4096,
    SAFEPOINT_LIMIT = 4096,
};

static const char operand_counts[] = "643321343331003311101111111111111111101111121";

struct operation {
    uint8_t opcode;
    uint64_t operands[2];
};

void v8_safepoints_read(struct span table, v8_safepoint_vec *safepoints) {
    struct cursor in = cursor_at(table, 4);
    uint32_t count = cursor_u32(&in), shape = cursor_u32(&in);
    size_t registers_size = shape >> 1 & 7, offset_size = shape >> 4 & 7,
           index_size = shape >> 7 & 7;
    cursor_skip(&in, 4);
    for (uint32_t i = 0; shape & 1 && i < count && i < SAFEPOINT_LIMIT; i++) {
        /* The last two are stored plus 1, so that 0 is none. */
        struct v8_safepoint safepoint = {.return_offset = (uint32_t)cursor_uint(&in, offset_size)};
        safepoint.deopt_index = (uint32_t)cursor_uint(&in, index_size) - 1;
        safepoint.exit_offset = (uint32_t)cursor_uint(&in, offset_size) - 1;
        cursor_skip(&in, 1 + registers_size);
        if (!in.failed && safepoint.return_offset && safepoint.deopt_index != UINT32_MAX)
            vec_push(safepoints, safepoint);
    }
}

static struct operation read_operation(struct cursor *in) {
    struct operation operation = {.opcode = cursor_u8(in)};
    if (operation.opcode > REPEAT)
        return (struct operation){.opcode = REPEAT, .operands = {operation.opcode - (REPEAT + 1U)}};
    for (int i = 0; i < operand_counts[operation.opcode] - '0'; i++) {
        uint64_t operand = cursor_uleb(in);
        if (i < (int)ARRAY_LEN(operation.operands))
            operation.operands[i] = operand;
    }
    return operation;
}

static bool begins(struct operation operation) {
    return operation.opcode == BEGIN || operation.opcode == BEGIN + 1;
}

/* The lowest bit is the sign. */
static int32_t signed_operand(uint64_t bits) {
    int32_t size = (int32_t)(bits >> 1 & INT32_MAX);
    return bits & 1 ? -size : size;
}

bool v8_translation_read(struct span translations, uint64_t start, v8_deopt_frame_vec *frames) {
    struct cursor in = cursor_at(translations, start);
    struct operation first = read_operation(&in);
    struct cursor earlier = cursor_at(translations, start - first.operands[0]);
    read_operation(&earlier);
    frames->len = 0;
    if (in.failed || !begins(first))
        return false;
    uint64_t repeats = 0;
    for (size_t count = 0; count < OPERATION_LIMIT; count++) {
        struct operation old = read_operation(&earlier), next = old;
        if (!repeats && in.left)
            next = read_operation(&in);
        else if (!repeats)
            return frames->len;
        if (!repeats && next.opcode == REPEAT) {
            repeats = next.operands[0];
            next = old;
        }
        if (in.failed || (repeats && earlier.failed))
            return false;
        repeats -= repeats > 0;
        if (begins(next))
            return frames->len;
        if (next.opcode <= LAST_INTERPRETED_FRAME)
            vec_push(frames,
                     (struct v8_deopt_frame){.bytecode_offset = signed_operand(next.operands[0]),
                                             .literal = signed_operand(next.operands[1])});
    }
    return false;
}
