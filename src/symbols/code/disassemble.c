#include "symbols/code/disassembler.h"

#include <elf.h>
#include <inttypes.h>
#include <stdio.h>

void disassembly_add_data(struct disassembly *disassembly, uint64_t address, const char *directive,
                          struct span bytes) {
    struct cursor in = cursor_of(bytes);
    char value[24];
    snprintf(value, sizeof value, "0x%0*" PRIx64, (int)bytes.size * 2,
             cursor_uint(&in, bytes.size));
    vec_push(&disassembly->instructions, (struct instruction){
                                             .address = address,
                                             .mnemonic = directive,
                                             .operands = arena_string(&disassembly->arena, value),
                                             .size = (uint8_t)bytes.size,
                                             .flow = FLOW_DATA,
                                         });
}

void disassemble(const struct arch *arch, const struct machine_code *code, enum syntax syntax,
                 struct disassembly *disassembly) {
    if (arch->elf_machine == EM_X86_64 || arch->elf_machine == EM_386)
        disassemble_x86(arch, code, syntax, disassembly);
    else
        disassemble_arm(arch, code, disassembly);
}
