/* The stubs through which a binary calls other modules. No symbol names them. */
#pragma once

#include "symbols/dwarf/code_range.h"
#include "symbols/elf/elf_file.h"

struct plt_stub {
    struct code_range code;
    const char *target; /* as in the file, or NULL */
    uint64_t chooser;   /* without a target: the function that picks one (an ifunc), or 0 */
};

/* `{0}` is one that has read nothing yet. */
struct plt {
    bool read;
    struct code_range elsewhere; /* a section that is known to hold no stubs */
    VEC(struct plt_stub) stubs;  /* by address */
};

/* The stub that holds `address`, or NULL. */
const struct plt_stub *plt_find(struct plt *plt, const struct elf_file *binary, uint64_t address);
void plt_free(struct plt *plt);
