/* How much of its stack a thread may read. Wrong unwind tables must not crash the program, and the
 * kernel must not be asked, so this goes by what the C library knows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct thread_stack {
    uintptr_t low, high;
};

/* Once, while the program starts. */
void thread_stacks_prepare(void);
/* The stack that the calling thread began on; or the first thread's, if no other is found. */
struct thread_stack thread_stack_find(uintptr_t sp);

static inline bool thread_stack_has(struct thread_stack stack, uintptr_t sp) {
    return sp >= stack.low && sp < stack.high;
}

/* All from `sp` up to this can be read. Of another stack, such as a coroutine's, only one page is
 * certain. */
static inline uintptr_t thread_stack_limit(struct thread_stack stack, uintptr_t sp) {
    const uintptr_t page = 4096;
    return thread_stack_has(stack, sp) ? stack.high : (sp + page - 1) / page * page;
}
