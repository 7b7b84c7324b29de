/* Where a function's frame is at one of its instructions, by the binary's unwind tables. */
#pragma once

#include "symbols/dwarf/variables.h"
#include "symbols/elf/elf_file.h"

struct frame_base frame_base_at(const struct elf_file *binary, uint64_t address);
