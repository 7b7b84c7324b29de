#include "unwind/walker.h"

enum {
    SIGNAL_FRAME_LIMIT = 16384,
};

static uint64_t slot_address(const struct past_step *step, const struct rule *rule,
                             unsigned number) {
    return step->origin + (uint64_t)((int64_t)rule->slots[number] * RULE_SLOT_SIZE);
}

bool walker_register(struct walker *walker, uint64_t number, uint64_t *value) {
    if (number == walker->arch->sp || number == walker->arch->pc) {
        *value = number == walker->arch->sp ? walker->sp : walker->pc;
        return true;
    }
    if (number == AARCH64_VG && walker->arch->id == ARCH_AARCH64) {
        *value = walker->vector_words;
        return *value || walker_stop(walker, STACK_NO_TABLES);
    }
    if (number >= RULE_REGISTERS)
        return walker_stop(walker, STACK_BAD_TABLES);
    for (size_t i = walker->trail_length; i-- > 0;) {
        const struct past_step *step = &walker->trail[i];
        const struct rule *rule = &walker->cache->rules.items[step->rule];
        if (rule->lost >> number & 1)
            return walker_stop(walker, STACK_NO_TABLES);
        if (!(rule->saved >> number & 1))
            continue;
        /* A slot below the sampled sp has been popped into its register. */
        uint64_t address = slot_address(step, rule, (unsigned)number);
        if (address >= walker->stack_address)
            return walker_read(walker, address, value);
    }
    if (!(walker->known >> number & 1))
        return walker_stop(walker, STACK_NO_TABLES);
    *value = walker->registers[number];
    return true;
}

void walker_settle(struct walker *walker) {
    uint32_t changed = 0;
    for (size_t i = 0; i < walker->trail_length; i++) {
        const struct rule *rule = &walker->cache->rules.items[walker->trail[i].rule];
        changed |= rule->saved | rule->lost;
    }
    for (; changed; changed &= changed - 1) {
        unsigned number = (unsigned)__builtin_ctz(changed);
        if (walker_register(walker, number, &walker->registers[number]))
            walker->known |= UINT64_C(1) << number;
        else
            walker->known &= ~(UINT64_C(1) << number);
    }
    walker->trail_length = 0;
}

void walker_resume(struct walker *walker, uint64_t pc, uint64_t sp) {
    walker->left_stack = !walker_holds(walker, sp) && sp - walker->sp > SIGNAL_FRAME_LIMIT;
    walker_return(walker, pc, sp);
    walker->arrival = ARRIVAL_INTERRUPT;
}

const struct cached_site *walker_learn_site(struct walker *walker, uint64_t key,
                                            struct site_query query) {
    struct site site;
    site_examine(query, &site, &walker->work);
    if (rule_cache_is_full(walker->cache))
        walker_settle(walker);
    return rule_cache_add(walker->cache, key, site_variant(query.arrival, query.ignores_tables),
                          &site);
}

enum site_kind walker_site_of(struct walker *walker, uint64_t word) {
    enum arrival arrival;
    uint64_t address = walker_code_address(walker, word, &arrival);
    const struct mapping *mapping = address_space_find(walker->space, address - 1);
    if (!mapping)
        return SITE_NO_CALL;
    const struct cached_site *site = walker_site(walker, mapping, address, arrival, false);
    if (!site)
        return SITE_UNSEEN;
    return site->kind == SITE_DEAD_END ? SITE_NO_CALL : site->kind;
}

enum site_kind walker_site_in_slot(struct walker *walker, uint64_t slot, uint64_t *word) {
    return walker_read(walker, slot, word) ? walker_site_of(walker, *word) : SITE_NO_CALL;
}
