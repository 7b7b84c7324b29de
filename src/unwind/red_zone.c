#include "unwind/red_zone.h"

#include "unwind/code/direct_calls.h"
#include "unwind/code/instruction.h"

enum {
    RED_ZONE = 128,
    WORD = 8,
    NEARBY = 4096,
    PROLOGUE_INSTRUCTION_LIMIT = 64,
};

static bool is_call(enum site_kind kind) {
    return kind == SITE_DIRECT_CALL || kind == SITE_INDIRECT_CALL;
}

static bool follows_call_of(const struct walker *walker, uint64_t return_address,
                            const struct image *image, uint64_t start) {
    struct frame call = frame_at(walker->space, return_address - 1);
    uint64_t target;
    return call.module->image == image && direct_call_target(&call, &target) && target == start;
}

/* The word below sp is mostly a duplicate of one in the frame. That one is known by what it leads
 * to: a return address, further up in the stack. Stale words can lead to one too, so the first
 * gives way to a nearby one that follows a call of this very function. */
static bool from_duplicate(struct walker *walker, const struct image *image, uint64_t start,
                           struct span expression, uint64_t *cfa) {
    bool found = false;
    uint64_t wanted = walker->missed_address, end = walker->sp + FRAME_SIZE_LIMIT, word, candidate;
    for (uint64_t slot = walker->sp;
         slot < end && walker_holds(walker, slot) && walker_read(walker, slot, &word);
         slot += WORD) {
        if (word - slot > FRAME_SIZE_LIMIT || (found && !walker_holds(walker, word)))
            continue;
        walker->supposed.address = wanted;
        walker->supposed.value = word;
        if (!expression_evaluate(walker, expression, NULL, &candidate) ||
            candidate <= slot + WORD ||
            !is_call(walker_site_in_slot(walker, candidate - WORD, &word)))
            continue;
        bool is_sure = follows_call_of(walker, word, image, start);
        if (is_sure || !found) {
            *cfa = candidate;
            end = is_sure ? slot : slot + NEARBY;
        }
        found = true;
    }
    walker->supposed.address = 0;
    return found;
}

/* What a prologue does to sp: it lowers it by `size`, and by less than `alignment` more. */
struct allocation {
    int64_t size, alignment;
};

static struct allocation allocation_of(const struct walker *walker, struct span code) {
    struct allocation allocation = {0};
    for (size_t i = 0; i < PROLOGUE_INSTRUCTION_LIMIT; i++) {
        struct instruction next;
        instruction_decode(SET_X86_64, code, &next);
        if (next.flow != FLOW_NEXT && !next.conditional)
            break;
        for (const struct effect *effect = next.effects; effect < next.effects + next.effect_count;
             effect++) {
            if (effect->number != walker->arch->sp || effect->kind == EFFECT_STORE)
                continue;
            if (effect->kind == EFFECT_SET && effect->base == effect->number)
                allocation.size -= effect->offset;
            else if (effect->kind == EFFECT_ALIGN && !allocation.alignment)
                allocation.alignment = -(int64_t)effect->offset;
            else
                return allocation;
            if (effect->kind == EFFECT_SET && effect->offset > 0 && !allocation.alignment)
                return (struct allocation){0};
        }
        code = (struct span){code.data + next.size, code.size - next.size};
    }
    return allocation;
}

/* The prologue leaves only a few slots that the return address can be in. The others may hold
 * stale ones, so it must be the only one there, or follow a call of this very function. */
static bool from_prologue(struct walker *walker, const struct image *image, uint64_t start,
                          uint64_t *cfa) {
    struct allocation allocation = allocation_of(walker, image_code_at(image, start));
    if (allocation.size < 0 || allocation.alignment <= 0 || allocation.alignment > FRAME_SIZE_LIMIT)
        return false;
    size_t candidates = 0;
    uint64_t lowest = walker->sp + (uint64_t)allocation.size, word;
    for (uint64_t slot = lowest; slot - lowest < (uint64_t)allocation.alignment; slot += WORD) {
        if (!is_call(walker_site_in_slot(walker, slot, &word)))
            continue;
        *cfa = slot + WORD;
        candidates++;
        if (follows_call_of(walker, word, image, start))
            return true;
    }
    return candidates == 1;
}

bool red_zone_find_cfa(struct walker *walker, const struct image *image, uint64_t start,
                       struct span expression, uint64_t *cfa) {
    uint64_t wanted = walker->missed_address;
    if (walker->arch->id != ARCH_X86_64 || walker->sp != walker->stack_address ||
        walker->sp - wanted - 1 >= RED_ZONE)
        return false;
    return from_duplicate(walker, image, start, expression, cfa) ||
           from_prologue(walker, image, start, cfa) || walker_stop(walker, STACK_NOT_CAPTURED);
}
