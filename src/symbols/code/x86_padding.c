#include "symbols/code/x86_padding.h"

#include "unwind/code/instruction.h"

size_t x86_padding_size(struct span code, bool is_64_bit) {
    struct cursor in = cursor_of(code);
    uint8_t opcode = cursor_u8(&in);
    if (!in.failed && (!opcode || opcode == 0xcc))
        return 1;
    for (int prefixes = 0; prefixes < 14 && (opcode == 0x66 || opcode == 0x2e); prefixes++)
        opcode = cursor_u8(&in);
    uint8_t next = cursor_u8(&in);
    /* 32-bit code is padded with lea 0(%esi),%esi. */
    bool is_idle_lea = !is_64_bit && opcode == 0x8d &&
                       (next == 0x74 || next == 0x76 || next == 0xb4 || next == 0xb6);
    if (opcode != 0x90 && !(opcode == 0x0f && next == 0x1f) && !is_idle_lea)
        return 0;
    struct instruction instruction;
    instruction_decode(is_64_bit ? SET_X86_64 : SET_X86, code, &instruction);
    return instruction.size;
}
