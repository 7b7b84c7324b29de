/* Steps out of code of which nothing is known but that it may keep a frame pointer. */
#include "unwind/code/own_frame.h"
#include "unwind/walker.h"

static bool holds_return_address(struct walker *walker, uint64_t start, uint64_t end) {
    uint64_t word;
    for (uint64_t slot = start; slot < end; slot += walker->arch->word_size, walker->work++)
        if (walker->work > WORK_LIMIT || walker_site_in_slot(walker, slot, &word) != SITE_NO_CALL)
            return true;
    return false;
}

static bool follow_record(struct walker *walker, const struct mapping *mapping, uint64_t fp) {
    uint64_t word = walker->arch->word_size, outer_fp, return_address;
    if (fp % word || fp - walker->sp > FRAME_SIZE_LIMIT)
        return walker_stop(walker, STACK_NO_TABLES);
    if (!walker_read(walker, fp, &outer_fp) || !walker_read(walker, fp + word, &return_address))
        return false;
    /* A file may be built without frame pointers: then the record is that of an outer frame, and
     * the true return address lies before it. */
    if (walker_site_of(walker, return_address) == SITE_NO_CALL ||
        (mapping->module->kind != MODULE_ANONYMOUS && !walker->sp_is_lower_bound &&
         holds_return_address(walker, walker->sp, fp)))
        return walker_stop(walker, STACK_NO_TABLES);
    walker_return_with_fp(walker, return_address, fp + 2 * word, outer_fp);
    walker->sp_is_lower_bound = arch_has_link_register(walker->arch);
    return true;
}

/* False if the stack does not bear out what the instructions say. */
static bool leave_unframed(struct walker *walker, struct own_frame own, uint64_t fp) {
    uint64_t record = walker->sp + (uint64_t)own.record, return_address, outer_fp = fp;
    if (walker_site_in_slot(walker, record + 8, &return_address) == SITE_NO_CALL ||
        (own.fp_in_record && !walker_read(walker, record, &outer_fp)) ||
        (own.kind == OWN_FRAME_COMING && outer_fp != fp))
        return false;
    return walker_return_with_fp(walker, return_address, record + 16, outer_fp);
}

/* Interrupted code may not have its frame yet, or any more, or at all. */
static bool leave_interrupted_x86(struct walker *walker, const struct mapping *mapping,
                                  uint64_t fp) {
    struct own_frame own = own_frame_of(walker->code);
    if (own.kind == OWN_FRAME_AT_FP)
        return follow_record(walker, mapping, fp + (uint64_t)own.record);
    if (own.kind != OWN_FRAME_UNKNOWN && leave_unframed(walker, own, fp))
        return true;
    uint64_t word = walker->arch->word_size, sp = walker->sp, top = 0, second;
    enum site_kind top_site = walker_site_in_slot(walker, sp, &top);
    if (top == fp && walker_site_in_slot(walker, sp + word, &second) != SITE_NO_CALL)
        return walker_return_with_fp(walker, second, sp + 2 * word, fp);
    if (top_site == SITE_INDIRECT_CALL || top_site == SITE_PLANTED)
        return walker_return_with_fp(walker, top, sp + word, fp);
    /* Without the code, a return address cannot be told from a stale word in a finished frame. */
    if (top_site != SITE_NO_CALL)
        return walker_stop(walker, STACK_NO_TABLES);
    return follow_record(walker, mapping, fp);
}

/* The record is this function's own for sure only if it holds the link register. */
static bool leave_interrupted_aarch64(struct walker *walker, const struct mapping *mapping,
                                      uint64_t fp) {
    uint64_t link, recorded;
    if (!walker_register(walker, walker->arch->ra, &link))
        return false;
    if (walker_read(walker, fp + 8, &recorded) && !((link ^ recorded) & walker->code_mask))
        return follow_record(walker, mapping, fp);
    if (mapping->module->kind != MODULE_ANONYMOUS ||
        walker_site_of(walker, link) != SITE_INDIRECT_CALL)
        return walker_stop(walker, STACK_NO_TABLES);
    walker_return_with_fp(walker, link, walker->sp, fp);
    walker->sp_is_lower_bound = true;
    return true;
}

static bool try_frame_pointer(struct walker *walker, const struct mapping *mapping) {
    uint64_t fp;
    /* 32-bit ARM has no one layout of frames. */
    if (walker->arch->id == ARCH_ARMV7 || !walker_register(walker, walker->arch->fp, &fp))
        return walker_stop(walker, STACK_NO_TABLES);
    if (walker->arrival != ARRIVAL_INTERRUPT)
        return follow_record(walker, mapping, fp);
    return arch_has_link_register(walker->arch) ? leave_interrupted_aarch64(walker, mapping, fp)
                                                : leave_interrupted_x86(walker, mapping, fp);
}

bool step_by_frame_pointer(struct walker *walker, const struct mapping *mapping) {
    const struct module *module = mapping->module;
    if (module->kind == MODULE_UNKNOWN)
        return walker_stop(walker, STACK_NO_MAPPING);
    if (try_frame_pointer(walker, mapping))
        return true;
    return !module->image && module->kind != MODULE_ANONYMOUS ? walker_stop(walker, STACK_NO_FILE)
                                                              : false;
}
