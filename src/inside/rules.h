/* How to step from a return address to the caller, by the unwind tables of the code that is
 * loaded. Takes no lock where the C library has _dl_find_object, and never allocates. */
#pragma once

#include "unwind/cfi.h"

enum step_kind {
    STEP_UNKNOWN,
    STEP_ROOT,
    STEP_FROM_SP,
    STEP_FROM_FP,
};

/* In words. The caller's sp is `frame` above the sp or fp, and the slots are below that. */
struct step_rule {
    uint32_t kind, frame;
    uint32_t pc_slot;
    uint32_t fp_slot; /* or 0 if fp keeps its value */
};

/* What reading a rule would otherwise keep on the thread's stack. */
struct rule_scratch {
    struct image image;
    struct segment segment;
    struct fde fde;
    struct cfi_row row;
    struct cfi_scratch rows;
};

/* A packed rule has its kind, then so many bits of frame, then its slots. x86-64 has the return
 * address in slot 1. AArch64 has it anywhere, and the frame pointer, if at all, in the next slot.
 */
enum {
#ifdef __aarch64__
    RECENT_FRAME_BITS = 7,
    CACHED_FRAME_BITS = 14,
#else
    RECENT_FRAME_BITS = 10,
    CACHED_FRAME_BITS = 20,
#endif
    RECENT_RULE_BITS = 16,
    RECENT_RULES = 4096,
};

static inline struct step_rule rule_unpack(uint32_t packed, unsigned frame_bits) {
    uint32_t slots = packed >> (2 + frame_bits);
    struct step_rule rule = {.kind = packed & 3, .frame = packed >> 2 & ((1U << frame_bits) - 1)};
#ifdef __aarch64__
    rule.pc_slot = slots >> 1;
    rule.fp_slot = slots & 1 ? rule.pc_slot + 1 : 0;
#else
    rule.pc_slot = 1;
    rule.fp_slot = slots;
#endif
    return rule;
}

/* Small enough to stay in the processor's caches. An entry is an address above a packed rule. */
extern uint64_t recent_rules[RECENT_RULES] __attribute__((visibility("hidden")));

static inline uint64_t *recent_rule_of(uintptr_t return_address) {
    return &recent_rules[(return_address ^ return_address / RECENT_RULES) % RECENT_RULES];
}

/* Packed with CACHED_FRAME_BITS. */
uint32_t rule_look_up(uintptr_t return_address, struct rule_scratch *scratch);

static inline struct step_rule rule_for(uintptr_t return_address, struct rule_scratch *scratch) {
    uint64_t entry = __atomic_load_n(recent_rule_of(return_address), __ATOMIC_RELAXED);
    if (__builtin_expect(entry >> RECENT_RULE_BITS != return_address, 0))
        return rule_unpack(rule_look_up(return_address, scratch), CACHED_FRAME_BITS);
    return rule_unpack((uint16_t)entry, RECENT_FRAME_BITS);
}

void rules_forget(void);
/* Where the program or library that holds `address` is loaded, or 0. */
uintptr_t loaded_code_start(uintptr_t address);
