#include "symbols/elf/ifunc_targets.h"

enum {
    LEA_SIZE = 7, /* REX.W, the opcode, a ModRM byte for RIP, and a distance */
    LONGEST_IFUNC = 1024,
};

/* Bytes that only look like the instruction do no harm: they lead to the start of no function. */
void ifunc_add_targets(const struct symbol *ifunc, struct span code, struct map *targets) {
    for (size_t at = 0; code.size <= LONGEST_IFUNC && at + LEA_SIZE <= code.size; at++) {
        struct cursor in = cursor_at(code, at);
        uint8_t rex = cursor_u8(&in), opcode = cursor_u8(&in), operands = cursor_u8(&in);
        uint64_t target = ifunc->start + at + LEA_SIZE + (uint64_t)(int32_t)cursor_u32(&in);
        if ((rex & 0xfb) != 0x48 || opcode != 0x8d || (operands & 0xc7) != 0x05 ||
            target == MAP_NO_KEY)
            continue;
        struct map_entry *entry = map_insert(targets, target, NULL);
        entry->pointer = entry->pointer ?: (void *)ifunc;
    }
}
