/* Usage: heap_stacks DEPTH. Allocates one block through each of 32 to the power of DEPTH stacks. */
#include <stdlib.h>

static void *volatile block;
static volatile unsigned last_call;

/* The store after each call keeps the compiler from merging the calls, or jumping instead. */
#define CALL(n)                                                                                    \
    descend(depth - 1);                                                                            \
    last_call = (n);
#define CALL_4(n) CALL(n) CALL((n) + 1) CALL((n) + 2) CALL((n) + 3)

__attribute__((noinline)) static void descend(int depth) {
    if (!depth) {
        block = malloc(16);
        free(block);
        return;
    }
    CALL_4(0) CALL_4(4) CALL_4(8) CALL_4(12) CALL_4(16) CALL_4(20) CALL_4(24) CALL_4(28)
}

int main(int argc, char **argv) {
    descend(argc > 1 ? atoi(argv[1]) : 1);
}
