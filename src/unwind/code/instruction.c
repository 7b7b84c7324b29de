#include "unwind/code/instruction.h"

void instruction_decode(enum instruction_set set, struct span code,
                        struct instruction *instruction) {
    struct cursor in = cursor_of(code);
    memset(instruction, 0, offsetof(struct instruction, effects));
    if (set == SET_A64)
        decode_a64(&in, instruction);
    else if (set == SET_ARM)
        decode_arm(&in, instruction);
    else if (set == SET_THUMB)
        decode_thumb(&in, instruction);
    else
        decode_x86(&in, set == SET_X86_64, instruction);
    instruction->size = (uint8_t)(code.size - in.left);
    if (in.failed) {
        instruction->flow = FLOW_STOP;
        instruction->conditional = false;
    }
}
