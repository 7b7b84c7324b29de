/* Between disassemble.c and the decoder of each architecture. */
#pragma once

#include "symbols/code/disassemble.h"

void disassemble_x86(const struct arch *arch, const struct machine_code *code, enum syntax syntax,
                     struct disassembly *disassembly);
void disassemble_arm(const struct arch *arch, const struct machine_code *code,
                     struct disassembly *disassembly);

/* Appends one to eight bytes as a directive such as `.word 0x12345678`. */
void disassembly_add_data(struct disassembly *disassembly, uint64_t address, const char *directive,
                          struct span bytes);
