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

enum {
    RECENT_RULES = 2048
};

/* Small enough to stay in the processor's caches. An entry is an address above 16 bits of rule. */
extern uint64_t recent_rules[RECENT_RULES];

static inline uint64_t *recent_rule_of(uintptr_t return_address) {
    return &recent_rules[(return_address ^ return_address / RECENT_RULES) % RECENT_RULES];
}

struct step_rule rule_look_up(uintptr_t return_address);

static inline struct step_rule rule_for(uintptr_t return_address) {
    uint64_t entry = __atomic_load_n(recent_rule_of(return_address), __ATOMIC_RELAXED);
    if (__builtin_expect(entry >> 16 != return_address, 0))
        return rule_look_up(return_address);
    return (struct step_rule){entry & 3, entry >> 2 & 0x3ff, entry >> 12 & 0xf};
}

void rules_forget(void);
/* Where the program or library that holds `address` is loaded, or 0. */
uintptr_t loaded_code_start(uintptr_t address);
