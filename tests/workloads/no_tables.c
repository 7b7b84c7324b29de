/* Its frames cannot be worked out from the code alone: the way out of `innermost` and `middle`
 * lies behind a computed jump and a trap. Built without unwind tables, only .debug_frame describes
 * them. */
#include "spin.h"

#ifdef __x86_64__
#define GO_TO(target) __asm__ goto("jmp *%0; ud2" : : "r"(target) : : again, done)
#else
#define GO_TO(target) goto *target
#endif

__attribute__((noinline)) static void innermost(long count) {
    static void *volatile next[2];
    volatile char room[200];
    next[0] = &&again;
    next[1] = &&done;
again:
    room[count & 127] = 1;
    GO_TO(next[--count == 0]);
done:
    room[0] = 0;
}

__attribute__((noinline)) static void middle(void) {
    static void *volatile next[2];
    volatile char room[300];
    next[0] = &&again;
    next[1] = &&done;
again:
    innermost(300000);
    GO_TO(next[thread_seconds() > 0.2]);
done:
    room[0] = 0;
}

int main(void) {
    middle();
    __asm__ volatile("");
    return 0;
}
