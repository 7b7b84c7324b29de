#include "unwind/precise.h"

#include "image/layout.h"
#include "unwind/code/call_site.h"
#include "unwind/code/direct_calls.h"

enum {
    SKID_DEPTH_LIMIT = 4, /* calls between an event and its interrupt */
    SCAN_LIMIT = 16384,   /* bytes of stack */
    CALLER_TRY_LIMIT = 8,
};

struct precise_sample {
    const struct capture *capture;
    const struct address_space *space;
    struct rule_cache *cache;
    struct frame leaf, *frames;
    size_t cap;
    struct instruction instruction; /* at the leaf */
    struct walk walk;
};

static bool in_same_function(const struct frame *a, const struct frame *b) {
    uint64_t a_start, b_start, end;
    return a->module == b->module && function_around(a, &a_start, &end) &&
           function_around(b, &b_start, &end) && a_start == b_start;
}

static struct frame with_function_start(struct frame frame) {
    uint64_t start, end, address;
    if (function_around(&frame, &start, &end) && frame_image(&frame, &address))
        frame.into_function = (uint32_t)(address - start + 1);
    return frame;
}

/* The interrupt came in the caller. Had the registers been from before the return, the walk would
 * have found a word that does not call that caller. */
static bool adopt_after_return(struct frame leaf, struct frame *frames, size_t cap,
                               struct walk *walk) {
    struct frame call = frames[0], last;
    uint64_t target;
    call.offset--;
    call.into_function -= call.into_function > 0;
    if (walk->count == cap ||
        !(directly_calls(&call, &leaf) || find_direct_call(frames, &leaf, &call, &last)) ||
        (walk->count > 1 && frames[1].module == call.module &&
         direct_call_target(&frames[1], &target) && !directly_calls(&frames[1], frames)))
        return false;
    memmove(frames + 1, frames, walk->count++ * sizeof *frames);
    frames[0] = with_function_start(leaf);
    frames[1] = call;
    return true;
}

bool precise_adopt(struct frame leaf, struct frame *frames, size_t cap, struct walk *walk) {
    for (size_t depth = 0; depth < walk->count && depth <= SKID_DEPTH_LIMIT; depth++) {
        if (!in_same_function(&leaf, &frames[depth]))
            continue;
        walk->count -= depth;
        memmove(frames, frames + depth, walk->count * sizeof *frames);
        frames[0] = with_function_start(leaf);
        return true;
    }
    return adopt_after_return(leaf, frames, cap, walk);
}

/* Supposes that the registers belong to `pc`. A wrong supposition hardly ever leads to a root. */
static bool walk_from(struct precise_sample *sample, uint64_t pc) {
    struct capture capture = *sample->capture;
    capture.pc = capture.registers[capture.arch->pc] = pc;
    capture.code = (struct span){0};
    sample->walk = unwind(&capture, sample->space, sample->cache, sample->frames, sample->cap);
    enum stack_end end = sample->walk.end;
    return end == STACK_WHOLE || end == STACK_TOO_DEEP || end == STACK_ELSEWHERE ||
           end == STACK_NOT_CAPTURED;
}

static bool adopt_from(struct precise_sample *sample, uint64_t pc) {
    return walk_from(sample, pc) &&
           (sample->instruction.is_return ? adopt_after_return : precise_adopt)(
               sample->leaf, sample->frames, sample->cap, &sample->walk);
}

/* A call that has just run has left its own return address on top of the stack. */
static bool undo_call(struct precise_sample *sample, uint64_t return_address) {
    struct capture before = *sample->capture;
    struct cursor in = cursor_of(before.stack);
    if (cursor_uint(&in, before.arch->word_size) != return_address)
        return false;
    before.registers[before.arch->sp] += before.arch->word_size;
    before.stack = (struct span){in.at, in.left};
    sample->walk = unwind(&before, sample->space, sample->cache, sample->frames, sample->cap);
    return true;
}

/* A return that has just run has taken its address off the stack. The next return address follows
 * a call of the caller, whose code has the call of the leaf, whose tables lead back to it. */
static bool undo_return(struct precise_sample *sample) {
    const struct capture *capture = sample->capture;
    struct cursor in = cursor_of(capture->stack);
    for (size_t tries = 0;
         in.left && capture->stack.size - in.left < SCAN_LIMIT && tries < CALLER_TRY_LIMIT;) {
        uint64_t word = cursor_uint(&in, capture->arch->word_size);
        struct frame outer = frame_at(sample->space, word - 1), caller, call, last;
        if (!called_function(&outer, &caller) ||
            !find_direct_call(&caller, &sample->leaf, &call, &last))
            continue;
        tries++;
        if (!adopt_from(sample, word + last.offset - outer.offset) || sample->walk.count < 3 ||
            sample->frames[2].module != outer.module || sample->frames[2].offset != outer.offset)
            continue;
        sample->frames[1] = call;
        return true;
    }
    return false;
}

static bool decode_leaf(struct precise_sample *sample) {
    uint64_t address;
    const struct image *image = frame_image(&sample->leaf, &address);
    if (!image || arch_has_link_register(image->arch))
        return false;
    struct span code = image_code_at(image, address);
    instruction_decode(instruction_set_at(image, address, ARRIVAL_INTERRUPT), code,
                       &sample->instruction);
    return true;
}

/* Supposes that the registers are from just after the leaf's instruction, as PEBS has them. If the
 * interrupt is known to have come later, the caller must bear that out. */
static bool walk_from_next(struct precise_sample *sample, uint64_t interrupt) {
    uint64_t pc = sample->capture->pc, next = pc + sample->instruction.size;
    /* A jump leaves the frame as it was. */
    walk_from(sample, sample->instruction.flow == FLOW_NEXT ? next : pc);
    sample->frames[0] = with_function_start(sample->leaf);
    if (sample->walk.count == 1)
        return sample->walk.end != STACK_WHOLE;
    return !interrupt || interrupt == next || directly_calls(&sample->frames[1], &sample->leaf);
}

static bool find_callers(struct precise_sample *sample, uint64_t interrupt) {
    uint64_t pc = sample->capture->pc;
    if (!decode_leaf(sample)) {
        if (interrupt && interrupt != pc)
            return adopt_from(sample, interrupt);
        walk_from(sample, pc);
        return true;
    }
    const struct instruction *leaf = &sample->instruction;
    bool is_call = leaf->flow == FLOW_CALL || leaf->flow == FLOW_INDIRECT_CALL;
    if ((is_call && undo_call(sample, pc + leaf->size)) ||
        (interrupt && adopt_from(sample, interrupt)))
        return true;
    return leaf->is_return ? undo_return(sample) : !is_call && walk_from_next(sample, interrupt);
}

struct walk unwind_precise(const struct capture *capture, uint64_t interrupt,
                           const struct address_space *space, struct rule_cache *cache,
                           struct frame *frames, size_t cap) {
    struct precise_sample sample = {
        .capture = capture,
        .space = space,
        .cache = cache,
        .leaf = frame_at(space, capture->pc),
        .frames = frames,
        .cap = cap,
    };
    if (find_callers(&sample, interrupt))
        return sample.walk;
    frames[0] = with_function_start(sample.leaf);
    return (struct walk){.count = 1, .end = STACK_MOVED_ON};
}
