/* Registers and stack slots along one path through code, in terms of the registers at its start. */
#pragma once

#include "unwind/code/instruction.h"
#include "unwind/rule.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_CONSTANT, /* offset */
    VALUE_RELATIVE, /* base + offset */
    VALUE_LOADED,   /* the word that was at base + offset */
};

/* What the word that was at the register `base` + `slot` has to do with a value's base. */
enum indirection {
    DIRECT,       /* nothing */
    THROUGH_SLOT, /* it is the base, in place of the register: a saved sp */
    PLUS_SLOT,    /* it is added to the register: the saved size of a frame */
};

struct value {
    uint8_t kind;
    uint8_t base; /* a register; or from RULE_REGISTERS on, a value of sp that is not known */
    uint8_t indirection; /* an enum indirection */
    int32_t slot;
    int32_t offset;
};

struct frame_model {
    const struct arch *arch;
    struct value registers[RULE_REGISTERS];
    struct value sp_at_call; /* the highest */
    bool popped;             /* what last moved sp also restored a register */
    uint8_t lost_sp_count;   /* how often sp got a value that is not known, as by alignment */
    size_t slot_count;
    struct {
        struct value address, content;
    } slots[24];
};

void frame_model_start(struct frame_model *model, const struct arch *arch);
void frame_model_apply(struct frame_model *model, const struct instruction *instruction);
/* For a path that ends where its function returns: the rule at its start. */
bool frame_model_rule_at_start(const struct frame_model *model, struct rule *rule);
/* For a path that starts where its function does: the rule at its end. */
bool frame_model_rule_at_end(const struct frame_model *model, struct rule *rule);
