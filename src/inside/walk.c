#include "inside/walk.h"

#include "base/memory.h"
#include "inside/rules.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MIXER UINT64_C(0x9e3779b97f4a7c15)

enum {
    WORD = sizeof(uintptr_t),
    PAGE = 4096,
    FRAME_SIZE_LIMIT = 8 << 20,
    NEARBY = 64 * PAGE,
};

/* Wrong tables must not crash the program, so a page is read only after the kernel has read it. */
static _Thread_local struct { uintptr_t low, high; } readable;

/* The kernel copies the signal set before it refuses the bad request. */
static bool are_readable(uintptr_t page, uintptr_t end) {
    int saved = errno;
    while (page < end && syscall(SYS_rt_sigprocmask, -1, page, NULL, 8) < 0 && errno == EINVAL)
        page += PAGE;
    errno = saved;
    return page >= end;
}

static void enter_stack(uintptr_t sp) {
    uintptr_t page = (sp - WORD) / PAGE * PAGE;
    if (page >= readable.low && page < readable.high)
        return;
    if (readable.low - page > NEARBY || !are_readable(page, readable.low))
        readable.high = page + PAGE;
    readable.low = page;
}

static bool may_read_up_to(uintptr_t end) {
    if (end <= readable.high)
        return true;
    if (end - readable.high > FRAME_SIZE_LIMIT || !are_readable(readable.high, end))
        return false;
    readable.high = (end + PAGE - 1) / PAGE * PAGE;
    return true;
}

static uintptr_t word_at(uintptr_t address) {
    return *(const uintptr_t *)address;
}

static inline bool step(const struct caller *at, struct step_rule rule,
                        struct walked_frame *caller) {
    uintptr_t sp = (rule.kind == STEP_FROM_FP ? at->fp : at->sp) + (uintptr_t)rule.frame * WORD;
    uintptr_t fp_address = sp - (uintptr_t)rule.fp_slot * WORD;
    if (sp <= at->sp || fp_address < at->sp || fp_address > sp || sp % WORD || !may_read_up_to(sp))
        return false;
    caller->fp_address = rule.fp_slot ? fp_address : 0;
    caller->at =
        (struct caller){word_at(sp - WORD), sp, rule.fp_slot ? word_at(fp_address) : at->fp};
    return true;
}

/* Whether the first `*count` frames of the stack are the stack from `at`. If not, lowers `*count`
 * to those that may still be of use. */
static bool joins(const struct walked_stack *stack, size_t *count, const struct caller *at) {
    const struct walked_frame *frames = stack->frames;
    while (*count && frames[*count - 1].at.sp < at->sp)
        --*count;
    if (!*count)
        return false;
    const struct walked_frame *frame = &frames[*count - 1];
    if (frame->at.sp != at->sp || frame->at.pc != at->pc ||
        (frame->needs_fp && frame->at.fp != at->fp) || !may_read_up_to(frames->at.sp))
        return false;
    while (frame-- > frames) {
        if (word_at(frame->at.sp - WORD) != frame->at.pc ||
            (frame->needs_fp && frame->fp_address && word_at(frame->fp_address) != frame->at.fp)) {
            *count = (size_t)(frame - frames) + 1;
            return false;
        }
    }
    return true;
}

/* Puts the fresh frames, which are leaf first, on top of those that are kept. */
static void extend(struct walked_stack *stack, size_t kept, size_t fresh) {
    for (stack->depth = kept; fresh--; stack->depth++) {
        struct walked_frame *frame = &stack->frames[stack->depth];
        const struct walked_frame *outer = stack->depth ? frame - 1 : NULL;
        *frame = stack->fresh[fresh];
        frame->key = heap_stack_key(outer ? outer->key : stack->end, frame->at.pc);
        frame->needs_fp |= outer && outer->needs_fp && !outer->fp_address;
    }
}

/* Goes from `at` to its caller, or else says why the stack ends. */
static inline bool walk_on(const struct caller *at, struct step_rule rule, bool has_room,
                           struct walked_frame *caller, enum stack_end *end) {
    if (rule.kind == STEP_ROOT || rule.kind == STEP_UNKNOWN)
        *end = rule.kind == STEP_ROOT ? STACK_WHOLE : STACK_NO_TABLES;
    else if (!has_room)
        *end = STACK_SHORTENED;
    else if (!step(at, rule, caller))
        *end = STACK_BAD_TABLES;
    else if (!caller->at.pc)
        *end = STACK_WHOLE;
    else
        return true;
    return false;
}

void walk(struct walked_stack *stack, struct caller caller) {
    if (caller.sp)
        enter_stack(caller.sp);
    size_t kept = stack->end == STACK_SHORTENED ? 0 : stack->depth, fresh = 0;
    stack->fresh[0].at = caller;
    stack->fresh[0].fp_address = 0;
    for (struct walked_frame *frame = stack->fresh;; frame++) {
        if (joins(stack, &kept, &frame->at) && kept + fresh <= HEAP_DEPTH_LIMIT) {
            stack->frames[kept - 1].fp_address = frame->fp_address;
            extend(stack, kept, fresh);
            return;
        }
        struct step_rule rule = rule_for(frame->at.pc);
        frame->needs_fp = rule.kind == STEP_FROM_FP;
        if (!walk_on(&frame->at, rule, ++fresh < HEAP_DEPTH_LIMIT, frame + 1, &stack->end)) {
            extend(stack, 0, fresh);
            return;
        }
    }
}

static uint32_t place_of(const struct caller *caller) {
    return (uint32_t)(caller->sp / WORD);
}

static uint64_t fingerprint_of(const struct shortcut *shortcut, const struct caller *caller) {
    uint64_t sum = caller->pc;
    for (size_t i = 0; i < ARRAY_LEN(shortcut->slots); i++)
        sum = (sum << 23 | sum >> 41) * MIXER + word_at(caller->sp + shortcut->slots[i] * WORD);
    return sum;
}

/* The first frame is often a wrapper that all share, so the second counts too. */
size_t shortcut_index(const struct caller *caller) {
    struct walked_frame second = {0};
    enum stack_end end;
    if (caller->sp)
        enter_stack(caller->sp);
    walk_on(caller, rule_for(caller->pc), true, &second, &end);
    uint64_t mixed = (caller->pc * MIXER + second.at.pc) * MIXER + caller->sp;
    return (size_t)(mixed * MIXER >> (64 - SHORTCUT_BITS));
}

bool shortcut_fits(const struct shortcut *shortcut, const struct caller *caller) {
    uintptr_t words = shortcut->slots[ARRAY_LEN(shortcut->slots) - 1] + 1U;
    return shortcut->key && shortcut->place == place_of(caller) &&
           may_read_up_to(caller->sp + words * WORD) &&
           fingerprint_of(shortcut, caller) == shortcut->fingerprint;
}

/* The rule of the last frame would only tell whether the stack happens to end there. */
void walk_innermost(struct walked_stack *stack, struct caller caller, struct shortcut *shortcut) {
    uintptr_t pcs[HEAP_SHORT_DEPTH] = {caller.pc};
    struct walked_frame frame = {caller};
    struct shortcut fresh = {.place = place_of(&caller)};
    enum stack_end end = STACK_SHORTENED;
    size_t depth = 1;
    bool is_fixed = true;
    for (; depth < HEAP_SHORT_DEPTH; depth++) {
        struct caller at = frame.at;
        struct step_rule rule = rule_for(at.pc);
        if (!walk_on(&at, rule, true, &frame, &end))
            break;
        uintptr_t slot = (frame.at.sp - caller.sp) / WORD - 1;
        is_fixed &= rule.kind != STEP_FROM_FP && slot <= UINT16_MAX;
        fresh.slots[depth - 1] = (uint16_t)slot;
        pcs[depth] = frame.at.pc;
    }
    stack->depth = depth;
    stack->end = end;
    fresh.key = end;
    for (struct walked_frame *inner = stack->frames; depth--; inner++) {
        inner->at.pc = pcs[depth];
        inner->key = fresh.key = heap_stack_key(fresh.key, pcs[depth]);
    }
    if (is_fixed && stack->depth == HEAP_SHORT_DEPTH) {
        fresh.fingerprint = fingerprint_of(&fresh, &caller);
        *shortcut = fresh;
    }
}
