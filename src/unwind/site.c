/* Asks each source of rules in turn, the most exact first. */
#include "unwind/arm_index.h"
#include "unwind/cfi.h"
#include "unwind/code/call_site.h"
#include "unwind/code/landmark.h"
#include "unwind/go_rule.h"
#include "unwind/pe_rule.h"

enum {
    EPILOGUE_LIMIT = 12,  /* instructions */
    PROLOGUE_LIMIT = 256, /* of the way from one to a return */
};

struct inquiry {
    struct image *image;
    struct code_place place;
    bool interrupted, ignores_tables;
    uint64_t inside; /* the address within the call, or of the interrupted instruction */
    struct site *site;
};

static void set_function_start(const struct inquiry *inquiry, uint64_t start) {
    inquiry->site->into_function = (uint32_t)(inquiry->inside - start + 1);
}

static bool from_landmark(struct inquiry *inquiry) {
    struct site *site = inquiry->site;
    if (!landmark_rule(inquiry->image, inquiry->place.address, site->kind == SITE_NO_CALL,
                       &site->rule))
        return false;
    if (site->kind == SITE_NO_CALL || site->rule.kind == RULE_SIGNAL)
        site->kind = SITE_PLANTED;
    return true;
}

static bool from_go_table(struct inquiry *inquiry) {
    struct site *site = inquiry->site;
    uint64_t start;
    if (site->kind == SITE_NO_CALL && go_plants(inquiry->image, inquiry->place.address)) {
        site->kind = SITE_PLANTED;
        inquiry->inside = inquiry->place.address;
    }
    struct code_place inside = inquiry->place;
    inside.address = inquiry->inside;
    if (!go_rule(&inside, &site->rule, &start))
        return false;
    set_function_start(inquiry, start);
    return true;
}

/* For ARM, some compilers describe a prologue only once it is over, and an epilogue not at all. */
static void correct_by_instructions(const struct inquiry *inquiry, const struct fde *fde) {
    const struct arch *arch = inquiry->image->arch;
    struct rule *rule = &inquiry->site->rule;
    if (!inquiry->interrupted || !arch_has_link_register(arch) || rule->kind != RULE_OFFSETS ||
        inquiry->inside == fde->start)
        return;
    bool frameless = rule->cfa_register == arch->sp && rule->cfa_offset == 0;
    infer_from_epilogue(&inquiry->place, frameless ? PROLOGUE_LIMIT : EPILOGUE_LIMIT, rule);
    rule->inferred = false;
}

/* On AArch64 a function cannot keep its return address above its own frame. A table that says so
 * leaves out what the PLT pushed, as that of glibc's lazy binding does. */
static void include_plt_frame(const struct arch *arch, const struct fde *fde, struct rule *rule) {
    if (arch->id != ARCH_AARCH64 || fde->signal_frame || rule->kind != RULE_OFFSETS ||
        rule->cfa_register != arch->sp || !(rule->saved >> arch->ra & 1) ||
        rule->slots[arch->ra] * RULE_SLOT_SIZE != arch->word_size)
        return;
    const int pushed = 2 * arch->word_size;
    struct rule fixed = *rule;
    bool fits = rule_set_cfa(&fixed, arch->sp, (int64_t)rule->cfa_offset + pushed);
    for (unsigned number = 0; number < RULE_REGISTERS; number++)
        if (rule->saved >> number & 1)
            fits &= rule_save(&fixed, number, rule->slots[number] * RULE_SLOT_SIZE - pushed);
    *rule = fits ? fixed : rule_end(STACK_BAD_TABLES);
}

/* Whether the frame pointer points at the function's own record. The tables of x86 say so by
 * counting from it. Those of AArch64 mostly count from sp, and only the prologue tells. */
static bool has_own_record(const struct inquiry *inquiry, const struct fde *fde) {
    const struct arch *arch = inquiry->image->arch;
    const struct rule *rule = &inquiry->site->rule;
    if (rule->kind != RULE_OFFSETS || arch->id == ARCH_ARMV7 ||
        !(rule->saved >> arch->fp & rule->saved >> arch->ra & 1) ||
        (rule->slots[arch->ra] - rule->slots[arch->fp]) * RULE_SLOT_SIZE != arch->word_size)
        return false;
    if (rule->cfa_register == arch->fp)
        return rule->cfa_offset == -rule->slots[arch->fp] * RULE_SLOT_SIZE;
    return arch->id == ARCH_AARCH64 && infer_sets_frame_pointer(&inquiry->place, fde->start);
}

/* A function that calls has a frame. A rule without one is that of the code that happens to come
 * after a call that never returns. */
static bool has_frame(const struct arch *arch, const struct rule *rule) {
    int32_t no_frame = arch_has_link_register(arch) ? 0 : arch->word_size;
    return rule->saved >> arch->ra & 1 &&
           (rule->cfa_register != arch->sp || rule->cfa_addend || rule->cfa_offset > no_frame);
}

static bool from_way_to_return(const struct inquiry *inquiry) {
    const struct code_place *place = &inquiry->place;
    struct rule *rule = &inquiry->site->rule;
    return (infer_from_epilogue(place, INFER_THOROUGHLY, rule) &&
            (inquiry->interrupted || has_frame(inquiry->image->arch, rule))) ||
           infer_through_subroutines(place, rule);
}

/* It takes from the tables only where the function starts. */
static void give_second_opinion(const struct inquiry *inquiry, uint64_t start) {
    struct rule *rule = &inquiry->site->rule;
    if (!from_way_to_return(inquiry) && !infer_from_start(&inquiry->place, start, rule))
        *rule = rule_end(STACK_BAD_TABLES);
}

static void from_pe_tables(const struct inquiry *inquiry) {
    const struct pe_file *pe = &inquiry->image->pe;
    struct site *site = inquiry->site;
    struct pe_function function;
    uint64_t start, end;
    if (pe_find_function(pe, inquiry->inside, &function) &&
        pe_function_range(pe, inquiry->inside, &start, &end)) {
        set_function_start(inquiry, start);
        if (inquiry->ignores_tables)
            give_second_opinion(inquiry, start);
        else
            site->rule = pe_rule(&inquiry->place, &function);
    } else if (site->kind != SITE_NO_CALL && !from_way_to_return(inquiry) && inquiry->interrupted) {
        /* The instructions come first, since some assembly has a frame and no entry. */
        site->rule = pe_leaf_rule(inquiry->image->arch);
        site->rule.inferred = true;
    }
}

static bool from_fde(struct inquiry *inquiry) {
    struct site *site = inquiry->site;
    struct fde fde;
    struct cfi_row row;
    if (site->kind == SITE_NO_CALL)
        inquiry->inside = inquiry->place.address;
    if (!fde_find(inquiry->image, inquiry->inside, &fde))
        return false;
    set_function_start(inquiry, fde.start);
    if (inquiry->ignores_tables) {
        give_second_opinion(inquiry, fde.start);
        return true;
    }
    site->rule =
        cfi_find_row(inquiry->image->arch, &fde, inquiry->inside, &row, inquiry->place.work)
            ? cfi_rule(inquiry->image->arch, &fde, &row)
            : rule_end(STACK_BAD_TABLES);
    if (site->kind == SITE_NO_CALL) {
        if (fde.signal_frame || (site->rule.kind == RULE_END && site->rule.end == STACK_WHOLE)) {
            site->kind = SITE_PLANTED;
        } else if (fde.start == inquiry->inside) {
            site->kind = SITE_DEAD_END;
        }
    }
    include_plt_frame(inquiry->image->arch, &fde, &site->rule);
    correct_by_instructions(inquiry, &fde);
    if (has_own_record(inquiry, &fde))
        site->rule.record = RECORD_OWN;
    return true;
}

static bool from_instructions(const struct inquiry *inquiry) {
    const struct code_place *place = &inquiry->place;
    struct rule *rule = &inquiry->site->rule;
    return from_way_to_return(inquiry) || infer_from_prologue(place, rule) ||
           (infer_through_switches(place, rule) && has_frame(inquiry->image->arch, rule)) ||
           (!inquiry->interrupted &&
            (infer_from_packed_start(place, rule) || infer_from_aligned_start(place, rule)));
}

static bool without_frame_tables(const struct inquiry *inquiry) {
    struct rule *rule = &inquiry->site->rule;
    /* A JIT's code need not begin as a compiler's does, but its way to a return is evidence. */
    if (inquiry->image->is_generated)
        return from_way_to_return(inquiry);
    if (infer_is_entry(&inquiry->place)) {
        *rule = rule_end(STACK_WHOLE);
        return true;
    }
    if (inquiry->ignores_tables)
        return from_instructions(inquiry);
    if (!inquiry->interrupted)
        return arm_index_rule(inquiry->image, inquiry->inside, rule) || from_instructions(inquiry);
    if (from_instructions(inquiry))
        return true;
    bool found = arm_index_rule(inquiry->image, inquiry->inside, rule);
    rule->inferred = true;
    return found;
}

/* A coroutine library enters a coroutine through a stub that has no frame, calls through a
 * register, and traps if that returns. Or it jumps, and plants the address of such a trap. */
static void recognise_coroutine_entry(const struct inquiry *inquiry) {
    struct site *site = inquiry->site;
    const struct rule *rule = &site->rule;
    bool is_frameless = rule->kind == RULE_NO_TABLES ||
                        (rule->kind == RULE_OFFSETS && !has_frame(inquiry->image->arch, rule));
    bool is_stub = site->kind == SITE_INDIRECT_CALL && is_frameless;
    if ((is_stub || site->kind == SITE_NO_CALL) && infer_ends_in_trap(&inquiry->place)) {
        site->kind = is_stub ? site->kind : SITE_DEAD_END;
        site->rule = rule_end(STACK_WHOLE);
    } else if (site->kind == SITE_DEAD_END) {
        site->rule = rule_end(STACK_WHOLE);
    }
}

void site_examine(struct site_query query, struct site *site, uint64_t *work) {
    struct image *image = query.image;
    struct inquiry inquiry = {
        .image = image,
        .interrupted = query.arrival == ARRIVAL_INTERRUPT,
        .ignores_tables = query.ignores_tables,
        .site = site,
    };
    *site = (struct site){.rule = {.kind = RULE_NO_TABLES}, .kind = SITE_UNSEEN};
    if (!segments_address(&image->segments, query.offset - !inquiry.interrupted, &inquiry.inside))
        return;
    uint64_t address = inquiry.inside + !inquiry.interrupted;
    inquiry.place = (struct code_place){
        .image = image,
        .address = address,
        .set = instruction_set_at(image, address, query.arrival),
        .after_call = !inquiry.interrupted,
    };
    inquiry.place.work = work;
    if (!inquiry.interrupted)
        site->kind = call_before(&inquiry.place);
    if (image_is_pe(image)) {
        from_pe_tables(&inquiry);
        return;
    }
    if (from_landmark(&inquiry) || from_go_table(&inquiry))
        return;
    if (!from_fde(&inquiry) && (site->kind == SITE_NO_CALL || !without_frame_tables(&inquiry)))
        site->rule = (struct rule){.kind = RULE_NO_TABLES};
    recognise_coroutine_entry(&inquiry);
    site->rule.starts_thread =
        site->kind == SITE_INDIRECT_CALL && landmark_starts_thread(image, address);
}
