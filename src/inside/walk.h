/* Walks the calling thread's own stack. Only x86-64 gets more than the first frame. */
#pragma once

#include "probes/heap/channel.h"
#include "unwind/stack_end.h"

/* The registers as they will be when the current function has returned. */
struct caller {
    uintptr_t pc, sp, fp;
};

#ifdef __x86_64__
#define CALLER()                                                                                   \
    ((struct caller){(uintptr_t)__builtin_return_address(0),                                       \
                     (uintptr_t)__builtin_frame_address(0) + 2 * sizeof(uintptr_t),                \
                     *(uintptr_t *)__builtin_frame_address(0)})
#else
#define CALLER() ((struct caller){(uintptr_t)__builtin_return_address(0)})
#endif

struct walked_frame {
    struct caller at;
    uint64_t key;         /* of the stack that has this frame as its leaf */
    uintptr_t fp_address; /* where the callee saved `at.fp`, or 0 */
    bool needs_fp;        /* the way to the root depends on `at.fp` */
};

/* The next stack mostly has the outer frames of the last, and checking those is much faster than
 * unwinding them. `{0}` is an empty stack. */
struct walked_stack {
    size_t depth;
    enum stack_end end;
    struct walked_frame frames[HEAP_DEPTH_LIMIT]; /* from the root */
    struct walked_frame fresh[HEAP_DEPTH_LIMIT];  /* for the walk's own use */
};

/* A short stack that was walked before. If its frames have fixed sizes, the same return addresses
 * in the same slots are the same stack, which takes no rule to check. `{0}` leads nowhere. */
struct shortcut {
    uint64_t key, fingerprint;
    uint32_t place; /* of the first frame: from elsewhere, the slots may lie beyond the stack */
    uint16_t slots[HEAP_SHORT_DEPTH - 1]; /* in words from the first frame's sp */
};

enum {
    SHORTCUT_BITS = 11
};

/* Makes `stack` the stack of `caller`, with at least one frame. */
void walk(struct walked_stack *stack, struct caller caller);
/* Likewise, with at most HEAP_SHORT_DEPTH frames, which have only `at.pc` and `key`. So the stack
 * is of no more use to `walk`. Replaces `shortcut` if this stack can have one. */
void walk_innermost(struct walked_stack *stack, struct caller caller, struct shortcut *shortcut);
/* Which of the 1 << SHORTCUT_BITS shortcuts the stack of `caller` would have. Call it before
 * walk_innermost or shortcut_fits. */
size_t shortcut_index(const struct caller *caller);
bool shortcut_fits(const struct shortcut *shortcut, const struct caller *caller);
