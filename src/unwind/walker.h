/* The state of one walk: the registers of the current frame, and the copied stack. */
#pragma once

#include "image/layout.h"
#include "unwind/rule_cache.h"

enum {
    TRAIL_LENGTH = 64,
    /* Table bytes, expression operations and instructions that one walk may go through. */
    WORK_LIMIT = 2 << 20,
    /* How far above the stack pointer a frame is looked for when no rule says where it ends. */
    FRAME_SIZE_LIMIT = 16384,
};

/* A step that was taken by RULE_OFFSETS, whose saved registers have not been fetched. */
struct past_step {
    uint64_t origin; /* of the rule's slots: mostly the CFA */
    uint16_t rule;
};

struct walker {
    const struct arch *arch;
    const struct address_space *space;
    struct rule_cache *cache;
    const struct unwind_hook *hook;
    const struct code_finder *code_finder;
    struct span stack;
    struct span code; /* at the sampled instruction; empty once the walk has left it */
    uint64_t stack_address;
    struct span chain;     /* see struct capture */
    uint64_t first_record; /* the sampled frame pointer, from which the kernel followed the chain */
    uint64_t word_mask, code_mask;
    uint64_t vector_words; /* AArch64's VG, or 0 if it is not known */

    uint64_t pc, sp;
    enum arrival arrival;
    bool sp_is_lower_bound; /* after a frame record, on AArch64 */
    bool left_stack;        /* a signal frame led to a stack that was not copied */
    /* Once the walk has left the copy for the chain, it knows neither sp nor registers: only how
     * many of the chain's records lie before the one that the frame pointer points at. */
    bool on_chain;
    size_t chain_position;
    /* As they were before the steps in `trail`. Most steps need none of them. */
    uint64_t registers[ARCH_MAX_REGISTERS], known;
    struct past_step trail[TRAIL_LENGTH];
    size_t trail_length;

    const struct mapping *mapping; /* the last that was found */
    uint64_t work;
    uint64_t missed_address;
    struct {
        uint64_t address, value;
    } supposed;         /* a word that was not copied, with a value that is being tried for it */
    enum stack_end end; /* set by a step that fails */
};

static inline bool walker_stop(struct walker *walker, enum stack_end end) {
    walker->end = end;
    return false;
}

static inline bool walker_holds(const struct walker *walker, uint64_t address) {
    uint64_t offset = address - walker->stack_address;
    return offset < walker->stack.size && walker->stack.size - offset >= walker->arch->word_size;
}

/* False, and sets `end`, if the word was not copied. */
static inline bool walker_read(struct walker *walker, uint64_t address, uint64_t *word) {
    if (!walker_holds(walker, address)) {
        if (address && address == walker->supposed.address) {
            *word = walker->supposed.value;
            return true;
        }
        walker->missed_address = address;
        return walker_stop(walker,
                           address < walker->stack_address ? STACK_BAD_TABLES : STACK_TOO_DEEP);
    }
    struct cursor in = {.at = walker->stack.data + (address - walker->stack_address), .left = 8};
    *word = walker->arch->word_size == 8 ? cursor_u64(&in) : cursor_u32(&in);
    return true;
}

/* Takes the signature and the Thumb bit off a return address. */
static inline uint64_t walker_code_address(const struct walker *walker, uint64_t word,
                                           enum arrival *arrival) {
    bool thumb = walker->arch->id == ARCH_ARMV7 && word & 1;
    *arrival = thumb ? ARRIVAL_THUMB_RETURN : ARRIVAL_RETURN;
    return word & walker->code_mask;
}

static inline void walker_return(struct walker *walker, uint64_t return_address, uint64_t sp) {
    walker->pc = walker_code_address(walker, return_address, &walker->arrival);
    walker->sp = sp;
    walker->sp_is_lower_bound = false;
}

/* Likewise, when all registers but the frame pointer are lost. Always true. */
static inline bool walker_return_with_fp(struct walker *walker, uint64_t return_address,
                                         uint64_t sp, uint64_t fp) {
    walker->trail_length = 0;
    walker->registers[walker->arch->fp] = fp;
    walker->known = UINT64_C(1) << walker->arch->fp;
    walker_return(walker, return_address, sp);
    return true;
}

/* A register of the current frame. False, and sets `end`, if its value is lost. */
bool walker_register(struct walker *walker, uint64_t number, uint64_t *value);
/* Brings `registers` up to date and empties the trail. */
void walker_settle(struct walker *walker);
/* Goes on at code that a signal interrupted. */
void walker_resume(struct walker *walker, uint64_t pc, uint64_t sp);

const struct cached_site *walker_learn_site(struct walker *walker, uint64_t key,
                                            struct site_query query);

/* What is known of an address, or NULL if it is in no readable file. Valid until the next call. */
static inline const struct cached_site *walker_site(struct walker *walker,
                                                    const struct mapping *mapping, uint64_t address,
                                                    enum arrival arrival, bool ignores_tables) {
    const struct module *module = mapping->module;
    uint64_t offset = address - mapping->start + mapping->offset;
    if (!module->image || module->image->arch != walker->arch || offset > UINT32_MAX)
        return NULL;
    uint64_t key = map_pair(module->id, (uint32_t)offset);
    return rule_cache_find(walker->cache, key, site_variant(arrival, ignores_tables))
               ?: walker_learn_site(
                      walker, key,
                      (struct site_query){module->image, offset, arrival, ignores_tables});
}

/* What the word at `slot` would return to; SITE_NO_CALL if it is no return address. */
enum site_kind walker_site_in_slot(struct walker *walker, uint64_t slot, uint64_t *word);
enum site_kind walker_site_of(struct walker *walker, uint64_t word);

/* Each steps to the caller, or returns false and sets `end`. */
bool step_by_offsets(struct walker *walker, const struct rule *rule, uint16_t rule_number);
bool step_by_dwarf(struct walker *walker, struct image *image, uint64_t offset);
bool step_by_signal_frame(struct walker *walker, int32_t offset);
bool step_by_frame_pointer(struct walker *walker, const struct mapping *mapping);
/* For a frame that the copy does not hold. If the record belongs to the caller of `frame`, the
 * step passes over that caller too, and gives it in `skipped`, whose module is NULL otherwise. */
bool step_by_record(struct walker *walker, struct rule rule, const struct frame *frame,
                    struct frame *skipped);

/* Evaluates a DWARF expression, with `*pushed` on its stack unless that is NULL. */
bool expression_evaluate(struct walker *walker, struct span code, const uint64_t *pushed,
                         uint64_t *result);
