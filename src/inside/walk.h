/* Walks the calling thread's own stack, on x86-64 and AArch64. Elsewhere it has one frame. */
#pragma once

#include "inside/rules.h"
#include "probes/heap/channel.h"

/* The registers where a walk begins. The recorder leaves out frames of this library. */
struct caller {
    uintptr_t pc, sp, fp;
};

#if defined(__x86_64__)
/* As they will be when the current function has returned. */
#define CALLER()                                                                                   \
    ((struct caller){(uintptr_t)__builtin_return_address(0),                                       \
                     (uintptr_t)__builtin_frame_address(0) + 2 * sizeof(uintptr_t),                \
                     *(uintptr_t *)__builtin_frame_address(0)})
#elif defined(__aarch64__)
/* As they are in the current function, since a frame record does not tell the caller's sp. */
#define CALLER()                                                                                   \
    ({                                                                                             \
        struct caller here_ = {.fp = (uintptr_t)__builtin_frame_address(0)};                       \
        __asm__ volatile("mov %1, sp\n1: adr %0, 1b"                                               \
                         : "=r"(here_.pc), "=r"(here_.sp)                                          \
                         :                                                                         \
                         : "x30", "memory");                                                       \
        here_;                                                                                     \
    })
#else
#define CALLER() ((struct caller){(uintptr_t)__builtin_return_address(0)})
#endif

struct walked_frame {
    struct caller at;
    uint64_t key; /* of the stack that has this frame as its leaf */
    /* Where the callee saved `at.pc` and `at.fp`, in words below `at.sp`; or 0. */
    uint16_t pc_slot, fp_slot;
    bool needs_fp; /* the way to the root depends on `at.fp` */
};

/* The next stack mostly has the outer frames of the last, and checking those is much faster than
 * unwinding them. `{0}` is an empty stack. */
struct walked_stack {
    size_t depth;
    size_t known_depth; /* for the caller's use: a walk lowers it to the frames that it kept */
    enum stack_end end;
    uint64_t salt; /* of the keys; a change of it needs a `depth` of 0 */
    struct walked_frame frames[HEAP_DEPTH_LIMIT]; /* from the root */
    struct rule_scratch scratch;
};

static inline uint64_t walked_root_key(const struct walked_stack *stack) {
    return (stack->salt << 8 | stack->end) % HEAP_FIRST_STACK_KEY;
}

/* Makes `stack` the stack of `caller`, with from 1 to `most` frames. It reads only from the
 * caller's sp up to `limit`. */
void walk(struct walked_stack *stack, const struct caller *caller, uintptr_t limit, size_t most);
