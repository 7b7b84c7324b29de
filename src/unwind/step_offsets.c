/* The usual step, by a compact rule. */
#include "unwind/walker.h"

/* Also gives the `origin` of the rule's slots. */
static bool find_cfa(struct walker *walker, const struct rule *rule, uint64_t *cfa,
                     uint64_t *origin) {
    const struct arch *arch = walker->arch;
    uint64_t base = walker->sp;
    int64_t offset = rule->cfa_offset;
    if (rule->cfa_register != arch->sp) {
        if (!walker_register(walker, rule->cfa_register, &base))
            return false;
    } else if (walker->sp_is_lower_bound) {
        /* The frame pointer points at this frame's record, and the rule says where that is. */
        if (!(rule->saved >> arch->fp & 1) || !walker_register(walker, arch->fp, &base) ||
            rule->slots[arch->ra] - rule->slots[arch->fp] != arch->word_size / RULE_SLOT_SIZE)
            return walker_stop(walker, STACK_NO_TABLES);
        offset = -(int64_t)rule->slots[arch->fp] * RULE_SLOT_SIZE;
    }
    *cfa = (base + (uint64_t)offset) & walker->word_mask;
    *origin = *cfa;
    if (!rule->cfa_addend)
        return true;
    if (!walker_read(walker, *cfa, cfa))
        return false;
    *cfa += (uint64_t)rule->cfa_addend + (rule->kind == RULE_SAVED_SIZE ? base : 0);
    *origin = rule->kind == RULE_SAVED_SIZE ? base : *cfa;
    return true;
}

bool step_by_offsets(struct walker *walker, const struct rule *rule, uint16_t rule_number) {
    unsigned ra = walker->arch->ra;
    enum stack_end wrong = rule->inferred ? STACK_NO_TABLES : STACK_BAD_TABLES;
    bool interrupted = walker->arrival == ARRIVAL_INTERRUPT;
    uint64_t cfa, origin, return_address;
    if (!find_cfa(walker, rule, &cfa, &origin))
        return false;
    if (cfa < walker->sp + !interrupted)
        return walker_stop(walker, wrong);
    if (rule->saved >> ra & 1) {
        uint64_t slot = cfa + (uint64_t)((int64_t)rule->slots[ra] * RULE_SLOT_SIZE);
        if (!walker_read(walker, slot, &return_address))
            return false;
    } else if (!interrupted || !arch_has_link_register(walker->arch) || rule->lost >> ra & 1 ||
               !walker_register(walker, ra, &return_address)) {
        return walker_stop(walker, wrong);
    }
    if (rule->kind == RULE_MACHINE_FRAME && !walker_read(walker, cfa + 16, &cfa))
        return false;
    if (walker->trail_length == TRAIL_LENGTH)
        walker_settle(walker);
    walker->trail[walker->trail_length++] = (struct past_step){origin, rule_number};
    walker_return(walker, return_address, cfa);
    if (rule->kind == RULE_INJECTED || rule->kind == RULE_MACHINE_FRAME)
        walker->arrival = ARRIVAL_INTERRUPT;
    return true;
}
