/* Steps out of a frame that the copy of the stack does not hold: one beyond its end, or on another
 * stack. The kernel has followed the frame pointer there, and left the return addresses in the
 * chain. They count only as far as each function is known to keep a frame record. */
#include "unwind/code/direct_calls.h"
#include "unwind/go_rule.h"
#include "unwind/walker.h"

enum {
    CHAIN_WORD = 8
};

/* The record that the frame pointer points at. */
struct record {
    uint64_t return_address;
    bool is_in_copy;
    uint64_t address, outer_fp; /* if it is in the copy */
    size_t position;            /* in the chain, otherwise */
};

static bool read_chain(const struct walker *walker, size_t position, uint64_t *return_address) {
    struct cursor in = cursor_at(walker->chain, position * CHAIN_WORD);
    *return_address = cursor_u64(&in);
    return !in.failed;
}

/* Goes the kernel's way through the copy. That leads to `fp` only if no function on it has put the
 * register to another use. */
static bool find_in_chain(struct walker *walker, uint64_t fp, size_t *position) {
    uint64_t record = walker->first_record, word = walker->arch->word_size, seen, copied;
    for (*position = 0; read_chain(walker, *position, &seen); ++*position) {
        if (record == fp)
            return true;
        if (!walker_holds(walker, record) || !walker_holds(walker, record + word) ||
            !walker_read(walker, record + word, &copied) || (seen ^ copied) & walker->code_mask ||
            !walker_read(walker, record, &record))
            return false;
    }
    return false;
}

static bool find_record(struct walker *walker, struct record *record) {
    uint64_t fp, word = walker->arch->word_size;
    *record = (struct record){.position = walker->chain_position};
    if (walker->on_chain)
        return read_chain(walker, record->position, &record->return_address);
    if (!walker_register(walker, walker->arch->fp, &fp))
        return false;
    record->address = fp;
    record->is_in_copy = fp >= walker->sp && walker_holds(walker, fp + word);
    if (record->is_in_copy)
        return walker_read(walker, fp, &record->outer_fp) &&
               walker_read(walker, fp + word, &record->return_address);
    return find_in_chain(walker, fp, &record->position) &&
           read_chain(walker, record->position, &record->return_address);
}

static void leave_by(struct walker *walker, const struct record *record) {
    const struct arch *arch = walker->arch;
    walker->trail_length = 0;
    walker->registers[arch->fp] = record->outer_fp;
    walker->known = (uint64_t)record->is_in_copy << arch->fp;
    walker_return(walker, record->return_address,
                  record->is_in_copy ? record->address + 2 * (uint64_t)arch->word_size
                                     : walker->sp);
    walker->sp_is_lower_bound = arch_has_link_register(arch);
    walker->on_chain = !record->is_in_copy;
    walker->chain_position = record->position + 1;
}

/* A function that is about to switch stacks, or has switched back, has its return address where
 * its table says. Whether that is so now is seen from the address. */
static bool leave_unswitched(struct walker *walker, const struct rule *rule,
                             const struct frame *frame) {
    uint64_t cfa = walker->sp + (uint64_t)rule->cfa_offset, slot = cfa - walker->arch->word_size;
    uint64_t return_address;
    if (walker->on_chain || walker->arrival != ARRIVAL_INTERRUPT || !walker_holds(walker, slot) ||
        !walker_read(walker, slot, &return_address))
        return false;
    struct frame call = frame_at(walker->space, return_address - 1);
    if (!directly_calls(&call, frame))
        return false;
    walker_settle(walker);
    walker_return(walker, return_address, cfa);
    return true;
}

/* The record's return address is in the caller's caller, whose call tells the caller. */
static bool find_skipped_caller(const struct walker *walker, const struct record *record,
                                const struct frame *frame, struct frame *skipped) {
    struct frame outer = frame_at(walker->space, record->return_address - 1), function, last;
    if (called_function(&outer, &function) && find_direct_call(&function, frame, skipped, &last))
        return true;
    /* Failing that, `frame` has called a closure, which is named after its caller. */
    return walker->arrival != ARRIVAL_INTERRUPT && go_closure_parent(frame - 1, &function) &&
           find_direct_call(&function, frame, skipped, &last);
}

bool step_by_record(struct walker *walker, struct rule rule, const struct frame *frame,
                    struct frame *skipped) {
    enum stack_end end = walker->end;
    uint64_t missed_address = walker->missed_address;
    if (rule.kind == RULE_SWITCHING && rule.record != RECORD_OWN &&
        leave_unswitched(walker, &rule, frame))
        return true;
    struct record record;
    bool found =
        rule.record != RECORD_UNKNOWN && find_record(walker, &record) &&
        (rule.record == RECORD_OWN || find_skipped_caller(walker, &record, frame, skipped));
    walker->end = end;
    walker->missed_address = missed_address;
    if (!found)
        return false;
    leave_by(walker, &record);
    if (rule.kind == RULE_INJECTED)
        walker->arrival = ARRIVAL_INTERRUPT;
    return true;
}
