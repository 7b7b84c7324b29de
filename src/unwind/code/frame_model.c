#include "unwind/code/frame_model.h"

enum {
    THUMB_FP = 7,
};

static struct value relative(unsigned base, int32_t offset) {
    return (struct value){.kind = VALUE_RELATIVE, .base = (uint8_t)base, .offset = offset};
}

static bool has_same_base(struct value a, struct value b) {
    return a.base == b.base && a.indirection == b.indirection && a.slot == b.slot;
}

static bool is_same(struct value a, struct value b) {
    return a.kind != VALUE_UNKNOWN && a.kind == b.kind && has_same_base(a, b) &&
           a.offset == b.offset;
}

static bool is_at_or_below(struct value a, struct value b) {
    return a.kind == VALUE_RELATIVE && b.kind == VALUE_RELATIVE && has_same_base(a, b) &&
           a.offset <= b.offset;
}

/* A word that was loaded from the frame becomes a base of its own: it may be a saved sp. */
static struct value as_address(struct value value) {
    if (value.kind != VALUE_LOADED || value.indirection)
        return value;
    return (struct value){.kind = VALUE_RELATIVE,
                          .base = value.base,
                          .indirection = THROUGH_SLOT,
                          .slot = value.offset};
}

static struct value plus(struct value value, int32_t offset) {
    if (!offset)
        return value;
    value = as_address(value);
    if (value.kind != VALUE_RELATIVE || __builtin_add_overflow(value.offset, offset, &value.offset))
        return (struct value){0};
    return value;
}

static struct value plus_loaded(struct value value, struct value word) {
    if (value.kind != VALUE_RELATIVE || word.kind != VALUE_LOADED || value.indirection ||
        word.indirection || value.base != word.base)
        return (struct value){0};
    value.indirection = PLUS_SLOT;
    value.slot = word.offset;
    return value;
}

/* Stores through other registers are taken to be of data, and to leave the frame alone. */
static bool is_frame_register(const struct arch *arch, unsigned number) {
    return number == arch->sp || number == arch->fp || number >= RULE_REGISTERS ||
           (arch->id == ARCH_ARMV7 && number == THUMB_FP);
}

/* Assembly for x86 keeps the stack pointer in any register, or in the frame, while it realigns the
 * stack. On ARM, instructions that the decoders do not know may change those. */
static bool can_locate_frame(const struct frame_model *model, struct value address) {
    return address.kind == VALUE_RELATIVE && address.base < RULE_REGISTERS &&
           (!arch_has_link_register(model->arch) ||
            (is_frame_register(model->arch, address.base) && !address.indirection));
}

void frame_model_start(struct frame_model *model, const struct arch *arch) {
    *model = (struct frame_model){.arch = arch};
    for (unsigned number = 0; number < arch->pc; number++)
        model->registers[number] = relative(number, 0);
}

static size_t find_slot(const struct frame_model *model, struct value address) {
    size_t i = 0;
    while (i < model->slot_count && !is_same(model->slots[i].address, address))
        i++;
    return i;
}

static struct value load(const struct frame_model *model, struct value address) {
    address = as_address(address);
    size_t i = find_slot(model, address);
    if (i < model->slot_count)
        return model->slots[i].content;
    if (!can_locate_frame(model, address))
        return (struct value){0};
    address.kind = VALUE_LOADED;
    return address;
}

/* Registers are saved first, so the slots that do not fit are of no interest. */
static void store(struct frame_model *model, struct value address, struct value content) {
    size_t i = find_slot(model, address);
    if (address.kind != VALUE_RELATIVE || i == ARRAY_LEN(model->slots) ||
        !((is_frame_register(model->arch, address.base) && !address.indirection) ||
          has_same_base(address, model->registers[model->arch->sp])))
        return;
    model->slots[i].address = address;
    model->slots[i].content = content;
    model->slot_count += i == model->slot_count;
}

static void apply_effect(struct frame_model *model, struct effect effect) {
    struct value base = model->registers[effect.base], *target = &model->registers[effect.number];
    if (effect.kind == EFFECT_STORE)
        store(model, plus(base, effect.offset), *target);
    else if (effect.kind == EFFECT_LOAD)
        *target = load(model, plus(base, effect.offset));
    else if (effect.kind == EFFECT_SET)
        *target = plus(base, effect.offset);
    else if (effect.kind == EFFECT_CONSTANT)
        *target = (struct value){.kind = VALUE_CONSTANT, .offset = effect.offset};
    else if (effect.kind == EFFECT_ADD && base.kind == VALUE_CONSTANT)
        *target = plus(*target, base.offset * effect.offset);
    else if (effect.kind == EFFECT_ADD && effect.offset == 1)
        *target = plus_loaded(*target, base);
    else
        *target = (struct value){0};

    /* An sp that is not known still has slots, in which the old one may be saved. */
    struct value *sp = &model->registers[model->arch->sp];
    *sp = as_address(*sp);
    if (sp->kind == VALUE_UNKNOWN && model->lost_sp_count < UINT8_MAX - RULE_REGISTERS)
        *sp = relative(RULE_REGISTERS + model->lost_sp_count++, 0);
}

void frame_model_apply(struct frame_model *model, const struct instruction *instruction) {
    const struct arch *arch = model->arch;
    bool loaded = false;
    for (size_t i = 0; i < instruction->effect_count; i++) {
        struct effect effect = instruction->effects[i];
        apply_effect(model, effect);
        loaded |= effect.kind == EFFECT_LOAD;
        if (effect.number == arch->sp)
            model->popped = loaded;
    }
    if (instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL) {
        struct value sp = model->registers[arch->sp];
        if (!can_locate_frame(model, model->sp_at_call) || is_at_or_below(model->sp_at_call, sp))
            model->sp_at_call = sp;
        model->registers[arch->ra] = (struct value){0};
        model->popped = false;
    }
}

static int32_t pushed_by_call(const struct arch *arch) {
    return arch_has_link_register(arch) ? 0 : arch->word_size;
}

/* `origin` is what the rule's slots count from. */
static void describe_register(struct rule *rule, struct value origin, unsigned number,
                              struct value value) {
    if (is_same(value, relative(number, 0)))
        return;
    if (value.kind != VALUE_LOADED || !has_same_base(value, origin) ||
        !rule_save(rule, number, (int64_t)value.offset - origin.offset))
        rule->lost |= 1U << number;
}

static bool describe_cfa(struct rule *rule, struct value cfa) {
    if (!cfa.indirection)
        return rule_set_cfa(rule, cfa.base, cfa.offset);
    rule->kind = cfa.indirection == PLUS_SLOT ? RULE_SAVED_SIZE : RULE_OFFSETS;
    rule->cfa_addend = (int16_t)cfa.offset;
    return cfa.offset > 0 && cfa.offset <= INT16_MAX && rule_set_cfa(rule, cfa.base, cfa.slot);
}

/* A path that runs on after a call that never returns ends in the next function. It then returns
 * through a link register that the call overwrote, or with sp as it was at the call. */
bool frame_model_rule_at_start(const struct frame_model *model, struct rule *rule) {
    const struct arch *arch = model->arch;
    struct value sp = model->registers[arch->sp], cfa = plus(sp, pushed_by_call(arch));
    if (!can_locate_frame(model, cfa) || is_at_or_below(sp, model->sp_at_call))
        return false;
    if (!arch_has_link_register(arch) && load(model, sp).kind == VALUE_RELATIVE) {
        *rule = rule_end(STACK_NO_TABLES); /* the return address is in a register, as in vfork */
        return true;
    }
    if (sp.base == arch->sp && !sp.indirection && sp.offset < 0)
        return false;
    /* An sp that comes from outside the frame is that of another stack, as in longjmp. */
    if (sp.indirection && !is_frame_register(arch, sp.base))
        return false;
    *rule = (struct rule){.kind = RULE_OFFSETS, .inferred = true};
    if (!describe_cfa(rule, cfa))
        return false;
    struct value origin = rule->kind == RULE_SAVED_SIZE ? relative(cfa.base, 0) : cfa;
    for (unsigned number = 0; number < arch->pc; number++)
        if (number != arch->sp)
            describe_register(rule, origin, number, model->registers[number]);
    if (!arch_has_link_register(arch))
        describe_register(rule, cfa, arch->ra, load(model, sp));
    if (rule->cfa_register == arch->fp && !cfa.indirection && arch->id != ARCH_ARMV7 &&
        is_same(model->registers[arch->fp], load(model, relative(arch->fp, 0))) &&
        rule->slots[arch->ra] * RULE_SLOT_SIZE + cfa.offset == arch->word_size)
        rule->record = RECORD_OWN;
    return !(rule->lost >> arch->ra & 1);
}

static bool find_cfa_at_end(const struct frame_model *model, struct rule *rule) {
    const struct arch *arch = model->arch;
    /* A frame record stays right where a loop moves sp. */
    bool has_record = is_same(load(model, model->registers[arch->fp]), relative(arch->fp, 0));
    const unsigned bases[] = {has_record ? arch->fp : arch->sp,
                              arch->id == ARCH_ARMV7 ? THUMB_FP : arch->fp, arch->fp};
    for (size_t i = 0; i < ARRAY_LEN(bases); i++) {
        struct value value = model->registers[bases[i]];
        if (value.kind == VALUE_RELATIVE && has_same_base(value, relative(arch->sp, 0)))
            return rule_set_cfa(rule, bases[i], (int64_t)pushed_by_call(arch) - value.offset);
    }
    return false;
}

bool frame_model_rule_at_end(const struct frame_model *model, struct rule *rule) {
    const struct arch *arch = model->arch;
    *rule = (struct rule){.kind = RULE_OFFSETS, .inferred = true};
    if (!find_cfa_at_end(model, rule))
        return false;
    if (!arch_has_link_register(arch))
        rule_save(rule, arch->ra, -arch->word_size);
    for (size_t i = 0; i < model->slot_count; i++) {
        struct value address = model->slots[i].address, content = model->slots[i].content;
        if (has_same_base(address, relative(arch->sp, 0)) &&
            is_same(content, relative(content.base, 0)) && content.base != arch->sp &&
            content.base < RULE_REGISTERS && !(rule->saved >> content.base & 1))
            rule_save(rule, content.base, (int64_t)address.offset - pushed_by_call(arch));
    }
    return rule->saved >> arch->ra & 1 ||
           is_same(model->registers[arch->ra], relative(arch->ra, 0));
}
