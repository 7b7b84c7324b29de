#include "inside/walk.h"

enum {
    WORD = sizeof(uintptr_t)
};

static uintptr_t word_below(uintptr_t sp, size_t slot) {
    return *(const uintptr_t *)(sp - slot * WORD);
}

static uintptr_t saved_pc(const struct walked_frame *frame) {
#ifdef __aarch64__
    /* The instruction takes the signature off, and does nothing where there are none. */
    register uintptr_t pc __asm__("x30") = word_below(frame->at.sp, frame->pc_slot);
    __asm__("hint 7" : "+r"(pc));
    return pc;
#else
    return word_below(frame->at.sp, 1);
#endif
}

/* Goes from `frame` to its caller, or else says why the stack ends. */
static inline bool step(struct walked_frame *frame, struct step_rule rule, uintptr_t limit,
                        enum stack_end *end) {
    struct caller at = frame->at;
    uintptr_t sp = (rule.kind == STEP_FROM_FP ? at.fp : at.sp) + (uintptr_t)rule.frame * WORD;
    size_t lowest = rule.fp_slot > rule.pc_slot ? rule.fp_slot : rule.pc_slot;
    if (rule.kind == STEP_ROOT || rule.kind == STEP_UNKNOWN) {
        *end = rule.kind == STEP_ROOT ? STACK_WHOLE : STACK_NO_TABLES;
        return false;
    }
    if (sp > limit || sp % WORD || sp < at.sp + lowest * WORD) {
        *end = sp > limit ? STACK_ELSEWHERE : STACK_BAD_TABLES;
        return false;
    }
    frame->at.sp = sp;
    frame->pc_slot = (uint16_t)rule.pc_slot;
    frame->fp_slot = (uint16_t)rule.fp_slot;
    frame->at.fp = rule.fp_slot ? word_below(sp, rule.fp_slot) : at.fp;
    frame->at.pc = saved_pc(frame);
    *end = STACK_WHOLE;
    return frame->at.pc;
}

/* Whether the first `*count` frames are the stack from `at`. If not, lowers `*count` to those that
 * may still be of use. */
static inline bool joins(const struct walked_frame *frames, size_t *count,
                         const struct caller *at) {
    while (*count && frames[*count - 1].at.sp < at->sp)
        --*count;
    if (!*count)
        return false;
    const struct walked_frame *frame = &frames[*count - 1];
    if (frame->at.sp != at->sp || frame->at.pc != at->pc ||
        (frame->needs_fp && frame->at.fp != at->fp))
        return false;
    while (frame-- > frames) {
        if (saved_pc(frame) != frame->at.pc ||
            (frame->needs_fp && frame->fp_slot &&
             word_below(frame->at.sp, frame->fp_slot) != frame->at.fp)) {
            *count = (size_t)(frame - frames) + 1;
            return false;
        }
    }
    return true;
}

/* A copy of the whole would go through the stack, and stall on reading back what was just written
 * there in smaller pieces. That would take longer than all the rest of a walk. */
static inline void put_frame(volatile struct walked_frame *place, const struct walked_frame *frame,
                             bool needs_fp) {
    place->at.pc = frame->at.pc;
    place->at.sp = frame->at.sp;
    place->at.fp = frame->at.fp;
    place->pc_slot = frame->pc_slot;
    place->fp_slot = frame->fp_slot;
    place->needs_fp = needs_fp;
}

/* Puts the fresh frames on top of those that are kept. They wait at the end of the array. */
static inline void extend(struct walked_stack *stack, size_t kept, size_t fresh) {
    struct walked_frame *frame = &stack->frames[kept];
    uint64_t key = kept ? frame[-1].key : walked_root_key(stack);
    bool passes_fp_on = kept && frame[-1].needs_fp && !frame[-1].fp_slot;
    stack->depth = kept + fresh;
    stack->known_depth = stack->known_depth < kept ? stack->known_depth : kept;
    for (; fresh; fresh--, frame++) {
        const struct walked_frame *next = &stack->frames[HEAP_DEPTH_LIMIT - fresh];
        bool needs_fp = next->needs_fp || passes_fp_on;
        passes_fp_on = needs_fp && !next->fp_slot;
        frame->key = key = heap_stack_key(key, next->at.pc);
        put_frame(frame, next, needs_fp);
    }
}

void walk(struct walked_stack *stack, const struct caller *caller, uintptr_t limit, size_t most) {
    bool may_join = stack->end != STACK_SHORTENED && stack->end != STACK_ELSEWHERE &&
                    stack->frames->at.sp <= limit;
    size_t kept = may_join ? stack->depth : 0, fresh = 0;
    for (struct walked_frame frame = {.at = {.pc = caller->pc, .sp = caller->sp, .fp = caller->fp}};
         ;) {
        if (joins(stack->frames, &kept, &frame.at) && kept + fresh <= most) {
            stack->frames[kept - 1].pc_slot = frame.pc_slot;
            stack->frames[kept - 1].fp_slot = frame.fp_slot;
            break;
        }
        struct step_rule rule = caller->sp ? rule_for(frame.at.pc, &stack->scratch)
                                           : (struct step_rule){.kind = STEP_UNKNOWN};
        size_t place = HEAP_DEPTH_LIMIT - ++fresh;
        kept = kept < place ? kept : place;
        put_frame(&stack->frames[place], &frame, rule.kind == STEP_FROM_FP);
        enum stack_end end;
        bool has_caller = step(&frame, rule, limit, &end);
        if (!has_caller || fresh == most) {
            stack->end = has_caller ? STACK_SHORTENED : end;
            kept = 0;
            break;
        }
    }
    extend(stack, kept, fresh);
}
