/* The names that a PE file has for its code, besides those in its DWARF. */
#pragma once

#include "symbols/elf/symbol_table.h"

/* Adds COFF's symbols, or else the exports. Neither has sizes. */
void pe_symbols_add(struct symbol_table *table, const struct elf_file *file);
/* GCC begins a function that may be patched with an idle instruction, which its DWARF leaves out.
 * The address after such an instruction; otherwise `address`. `file` may be NULL, or an ELF file.
 */
uint64_t pe_past_patch_room(const struct elf_file *file, uint64_t address);
