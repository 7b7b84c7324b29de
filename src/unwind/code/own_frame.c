#include "unwind/code/own_frame.h"

#include "unwind/code/instruction.h"

enum {
    FP = 6,
    SP = 7,
    WORD = 8,
};

#define NOWHERE INT64_MIN

/* Offsets count from the stack pointer at the interruption. */
struct scan {
    struct span code; /* after the instruction at hand */
    int64_t sp, fp_stored_at, fp_loaded_from;
};

static void take_instruction(struct span *code, struct instruction *next) {
    instruction_decode(SET_X86_64, *code, next);
    *code = (struct span){code->data + next->size, code->size - next->size};
}

static bool raises_fp(const struct effect *effect) {
    return effect->kind == EFFECT_SET && effect->number == FP && effect->base == FP &&
           effect->offset > 0;
}

/* HotSpot copies the stack pointer, and then adds the size of the frame. */
static struct own_frame end_of_prologue(struct scan scan, const struct effect *effect) {
    struct instruction next;
    take_instruction(&scan.code, &next);
    int64_t record = scan.sp + effect->offset;
    if (next.effect_count && raises_fp(&next.effects[0]))
        record += next.effects[0].offset;
    return (struct own_frame){OWN_FRAME_COMING, record, scan.fp_stored_at != record};
}

/* False once the answer, which may be that there is none, is in `frame`. */
static bool follow(struct scan *scan, const struct effect *effect, struct own_frame *frame) {
    bool is_set = effect->kind == EFFECT_SET, is_store = effect->kind == EFFECT_STORE;
    bool is_load = effect->kind == EFFECT_LOAD, fp_is_live = scan->fp_loaded_from == NOWHERE;
    /* Only code with a frame has slots below the frame pointer, or a frame to leave. */
    bool uses_frame = effect->base == FP && ((is_set && effect->number == SP) ||
                                             ((is_load || is_store) && effect->offset < 0));
    if (fp_is_live && (uses_frame || raises_fp(effect))) {
        *frame = (struct own_frame){OWN_FRAME_AT_FP, uses_frame ? 0 : effect->offset};
        return false;
    }
    if (effect->number != SP && effect->number != FP)
        return true;
    if (effect->base != SP)
        return is_store;
    if (effect->number == SP) {
        scan->sp += is_set ? effect->offset : 0;
        return is_set || is_store;
    }
    if (is_store)
        scan->fp_stored_at = scan->sp + effect->offset;
    else if (is_load)
        scan->fp_loaded_from = scan->sp + effect->offset;
    else if (is_set && fp_is_live)
        *frame = end_of_prologue(*scan, effect);
    return is_store || is_load;
}

static struct own_frame at_return(const struct scan *scan) {
    int64_t record = scan->sp - WORD;
    bool loads_fp = scan->fp_loaded_from != NOWHERE;
    if (loads_fp && scan->fp_loaded_from != record)
        return (struct own_frame){0};
    return (struct own_frame){OWN_FRAME_RETURNING, record,
                              loads_fp && scan->fp_stored_at != record};
}

struct own_frame own_frame_of(struct span code) {
    struct scan scan = {code, 0, NOWHERE, NOWHERE};
    struct own_frame frame = {0};
    while (scan.code.size) {
        struct instruction next;
        take_instruction(&scan.code, &next);
        if (next.is_return && next.flow == FLOW_LEAVE)
            return at_return(&scan);
        if (next.flow != FLOW_NEXT && !next.conditional)
            break;
        for (size_t i = 0; i < next.effect_count; i++)
            if (!follow(&scan, &next.effects[i], &frame))
                return frame;
    }
    return frame;
}
