/* How to step from a return address to the caller, by the unwind tables of the code that is
 * loaded. Takes no lock where the C library has _dl_find_object, and never allocates. */
#pragma once

#include <stdint.h>

enum step_kind {
    STEP_UNKNOWN,
    STEP_ROOT,
    STEP_FROM_SP,
    STEP_FROM_FP,
};

/* In words. The caller's sp is `frame` above the sp or fp, and the return address is below it. */
struct step_rule {
    uint32_t kind : 2;
    uint32_t frame : 20;
    uint32_t fp_slot : 8; /* below the caller's sp, or 0 if fp keeps its value */
};

struct step_rule rule_for(uintptr_t return_address);
void rules_forget(void);
/* Where the program or library that holds `address` is loaded, or 0. */
uintptr_t loaded_code_start(uintptr_t address);
