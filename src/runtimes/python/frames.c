#include "runtimes/python/frames.h"

enum {
    FIRST_ENTRY_OWNER = 3, /* the lower owners are a thread, a generator and a frame object */
    ENTRY_FRAME_LIMIT = 4, /* in a row */
    CODE_UNIT = 2,
};

static bool has_cframes(const struct python_layout *layout) {
    return layout->cframe.previous;
}

/* Reads a pointer for which NULL means an end, unlike a failure. */
static uint64_t follow(struct python_walk *walk, uint64_t address) {
    uint64_t value = 0;
    walk->is_broken |= !python_read(walk->python, address, &value, sizeof value);
    return value;
}

/* From 3.12, each call of the evaluator begins with a frame that lies on the C stack and runs none
 * of the program's code. Moves past any such, and returns the first or 0. */
static uint64_t skip_entry_frames(struct python_walk *walk) {
    const struct python_layout *layout = walk->python->layout;
    uint64_t first = walk->next;
    for (unsigned count = 0;
         layout->frame.owner && !walk->is_broken &&
         python_field(walk->python, walk->next, layout->frame.owner, 1) >= FIRST_ENTRY_OWNER;
         count++) {
        walk->next = follow(walk, walk->next + layout->frame.previous);
        walk->is_broken |= count == ENTRY_FRAME_LIMIT;
    }
    return first == walk->next ? 0 : first;
}

/* If `next` is the frame that the call before this one was at: moves to that call's cframe, and
 * returns this one's. Otherwise 0. */
static uint64_t leave_cframe(struct python_walk *walk) {
    const struct python_layout *layout = walk->python->layout;
    uint64_t cframe = walk->cframe;
    uint64_t outer = python_word(walk->python, cframe, layout->cframe.previous);
    if (!outer || walk->next != python_word(walk->python, outer, layout->cframe.frame))
        return 0;
    walk->cframe = outer;
    return cframe;
}

struct python_walk python_walk_begin(const struct python *python, uint64_t thread_state) {
    const struct python_layout *layout = python->layout;
    struct python_walk walk = {.python = python, .position = thread_state + layout->thread.frame};
    if (has_cframes(layout)) {
        walk.cframe = follow(&walk, walk.position);
        walk.position = walk.cframe + layout->cframe.frame;
    }
    walk.next = follow(&walk, walk.position);
    /* The evaluator has yet to start its first frame, or has finished its last. */
    skip_entry_frames(&walk);
    if (has_cframes(layout) && walk.next)
        leave_cframe(&walk);
    return walk;
}

static uint64_t bytecode_of(const struct python *python, const struct python_frame *frame) {
    const struct python_layout *layout = python->layout;
    uint64_t copy =
        layout->frame.copy ? python_field(python, frame->address, layout->frame.copy, 4) : 0;
    /* The array of copies begins with its length, and the first is the code's own. */
    return copy ? python_word(python, python_word(python, frame->code, layout->code.copies),
                              8 * (1 + (int64_t)copy))
                : frame->code + layout->code.bytecode;
}

static uint32_t instruction_offset(const struct python *python, const struct python_frame *frame) {
    const struct python_layout *layout = python->layout;
    uint64_t word = frame->instruction;
    int64_t offset = layout->minor == 9    ? (int32_t)word
                     : layout->minor == 10 ? (int64_t)(int32_t)word * CODE_UNIT
                                           : (int64_t)(word - bytecode_of(python, frame));
    /* Up to 3.12, a frame that has not begun is just before its code. */
    return offset < 0 || offset > INT32_MAX ? 0 : (uint32_t)offset;
}

/* An interpreter that was stopped between two stores may have a frame whose caller is not set yet,
 * or no longer. Such a chain does not end as a call of the evaluator does. */
static uint64_t find_call(struct python_walk *walk) {
    const struct python_layout *layout = walk->python->layout;
    if (!layout->code.bytecode)
        return CALL_AT_UNKNOWN_ADDRESS;
    uint64_t entry = skip_entry_frames(walk);
    uint64_t call =
        has_cframes(layout) && (entry || !layout->frame.owner) ? leave_cframe(walk) : entry;
    walk->is_broken |= !call && (entry || !walk->next);
    return call;
}

bool python_walk_next(struct python_walk *walk, struct python_frame *frame) {
    const struct python_layout *layout = walk->python->layout;
    if (!walk->next || walk->is_broken)
        return false;
    frame->address = walk->next;
    frame->code = python_untagged(follow(walk, frame->address + layout->frame.code));
    frame->instruction = follow(walk, frame->address + layout->frame.instruction);
    frame->offset = instruction_offset(walk->python, frame);
    walk->next = follow(walk, frame->address + layout->frame.previous);
    frame->call = find_call(walk);
    walk->is_broken |= !frame->code;
    return !walk->is_broken;
}
