/* How to step from one place in the code to its caller. */
#pragma once

#include "unwind/unwind.h"

enum rule_kind {
    RULE_OFFSETS,  /* all is at fixed offsets from the CFA, which is the caller's sp */
    RULE_INJECTED, /* likewise, but a runtime made it look as if the caller had called */
    /* The word at the register and offset is the size of the frame, whose top is unaligned. The
     * slots count from the register, but for that of the return address. */
    RULE_SAVED_SIZE,
    /* Like RULE_OFFSETS, but the return address is that of interrupted code, and that code's sp is
     * the third word after it, as in the frame that an x86-64 processor pushes. */
    RULE_MACHINE_FRAME,
    RULE_DWARF,     /* the tables say something else, and are evaluated each time */
    RULE_SIGNAL,    /* a signal trampoline: the registers are at sp + `cfa_offset` */
    RULE_NO_TABLES, /* only a frame pointer can help */
    RULE_SWITCHING, /* like RULE_OFFSETS until the function has switched to another stack */
    RULE_END,       /* the stack ends here, for the reason in `end` */
};

/* Whose frame record the frame pointer points at. A record is two words: the caller's frame
 * pointer and the return address. */
enum frame_record {
    RECORD_UNKNOWN, /* the register may hold anything */
    RECORD_OWN,
    RECORD_OF_CALLER, /* in Go, where every function that calls has one */
};

enum {
    RULE_REGISTERS = 32,
    RULE_SLOT_SIZE = 4,
};

/* Has no padding, so that rules compare and hash as bytes. */
struct rule {
    uint8_t kind, end;
    uint8_t cfa_register;
    bool inferred; /* from the instructions, not from a table */
    int32_t cfa_offset;
    /* If not 0, the register and offset give the address of a saved sp (or size), and the CFA is
     * this much above that sp (or the register plus that size). */
    int16_t cfa_addend;
    uint8_t record;                /* an enum frame_record */
    bool starts_thread;            /* the C library calls main, or a thread's function, from here */
    uint32_t saved, lost;          /* a bit for each register; the others keep their values */
    int16_t slots[RULE_REGISTERS]; /* of the saved ones, from the CFA, in RULE_SLOT_SIZE */
};

static inline struct rule rule_end(enum stack_end end) {
    return (struct rule){.kind = RULE_END, .end = (uint8_t)end};
}

/* These are false if a rule cannot hold the offset. */
static inline bool rule_set_cfa(struct rule *rule, unsigned number, int64_t offset) {
    rule->cfa_register = (uint8_t)number;
    rule->cfa_offset = (int32_t)offset;
    return number < RULE_REGISTERS && rule->cfa_offset == offset;
}

static inline bool rule_save(struct rule *rule, unsigned number, int64_t offset) {
    int16_t slot = (int16_t)(offset / RULE_SLOT_SIZE);
    if (number >= RULE_REGISTERS || (int64_t)slot * RULE_SLOT_SIZE != offset)
        return false;
    rule->saved |= 1U << number;
    rule->slots[number] = slot;
    return true;
}

/* How a walk came to an address. */
enum arrival {
    ARRIVAL_INTERRUPT = 1, /* the instruction there was about to run */
    ARRIVAL_RETURN,
    ARRIVAL_THUMB_RETURN,
};

/* What precedes a return address. */
enum site_kind {
    SITE_NO_CALL,
    SITE_DIRECT_CALL,
    SITE_INDIRECT_CALL,
    SITE_PLANTED,  /* no call, but an address that the kernel or a runtime makes code return to */
    SITE_DEAD_END, /* no call, but the start of a function or code that ends in a trap: where a
                      coroutine is set up to return to */
    SITE_UNSEEN,   /* the code cannot be read */
};

/* All that is known of an address before any stack is looked at. */
struct site {
    struct rule rule;
    enum site_kind kind;
    uint32_t into_function; /* of the frame, as in struct frame */
};

struct site_query {
    struct image *image;
    uint64_t offset;
    enum arrival arrival;
    bool ignores_tables; /* for a second opinion, from the instructions alone */
};

/* Adds to `work` about as many steps as it took. */
void site_examine(struct site_query query, struct site *site, uint64_t *work);
