/* What Scorch knows of a processor family. Any host reads recordings of all of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    ARCH_MAX_REGISTERS = 33
};

struct arch {
    const char *name; /* as in recordings: x86_64, x86, aarch64, armv7 */
    uint16_t elf_machine;
    uint8_t word_size;
    uint64_t perf_registers;   /* the sample_regs_user that unwinding needs */
    const struct arch *compat; /* what 32-bit programs are under this kernel, or NULL */
};

/* The one that this program was built for. */
const struct arch *arch_native(void);
/* NULL for an unknown one. Also takes what `uname -m` prints. */
const struct arch *arch_by_name(const char *name);
const struct arch *arch_by_elf_machine(uint16_t machine);
