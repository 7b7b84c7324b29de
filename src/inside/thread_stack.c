#include "inside/thread_stack.h"

#include <pthread.h>
#include <sys/resource.h>

enum {
    /* The kernel leaves at least so much room below the first thread's stack. */
    LEAST_MAIN_REACH = 64 << 20,
    MOST_MAIN_REACH = 1 << 30,
    /* glibc's description of a thread is longer than this, and has what we seek within it. */
#ifdef __x86_64__
    DESCRIPTOR_SIZE = 2048,
#else
    DESCRIPTOR_SIZE = 192 * sizeof(uintptr_t),
#endif
    LEAST_STACK = 16 << 10,
    MOST_ABOVE_DESCRIPTOR = 64 << 20, /* thread-local variables, on AArch64 */
};

extern void *first_stack_pointer __asm__("__libc_stack_end");

static uintptr_t main_reach;

void thread_stacks_prepare(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    main_reach = limit.rlim_cur < LEAST_MAIN_REACH  ? LEAST_MAIN_REACH
                 : limit.rlim_cur > MOST_MAIN_REACH ? MOST_MAIN_REACH
                                                    : (uintptr_t)limit.rlim_cur;
}

/* pthread_getattr_np would allocate, and make a system call. A thread's description lies at the top
 * of the block that holds its stack, and has that block's start and size side by side. */
static struct thread_stack stack_of_descriptor(void) {
    const uintptr_t *words = (const uintptr_t *)pthread_self(), self = (uintptr_t)words;
    for (size_t i = 0; i + 1 < DESCRIPTOR_SIZE / sizeof *words; i++) {
        uintptr_t start = words[i], size = words[i + 1], end = start + size;
        if (start >= LEAST_STACK && size >= LEAST_STACK && size < start && start < self &&
            end > self + DESCRIPTOR_SIZE && end - self < MOST_ABOVE_DESCRIPTOR)
            return (struct thread_stack){.low = start, .high = self};
    }
    return (struct thread_stack){0};
}

struct thread_stack thread_stack_find(uintptr_t sp) {
    uintptr_t top = (uintptr_t)first_stack_pointer;
    struct thread_stack first = {.low = top - main_reach, .high = top + 2 * sizeof top};
    struct thread_stack own = thread_stack_has(first, sp) ? first : stack_of_descriptor();
    return own.high ? own : first;
}
