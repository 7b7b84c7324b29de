/* A known chain of inlined calls, a cold part, aliases and a call through the PLT. Tests find lines
 * by the labels in the comments. */
#include <stdio.h>
#include <stdlib.h>

#define INLINED static inline __attribute__((always_inline))
#define APART __attribute__((noinline))

volatile unsigned sink;

INLINED void inner(unsigned n) {
    sink = sink * 31 + n; /* in inner */
}

INLINED void middle(unsigned n) {
    inner(n + 3); /* in middle */
    sink ^= 5;
}

APART __attribute__((cold)) void complain(unsigned n) {
    printf("%u\n", n);
}

APART void outer(unsigned count) {
    for (unsigned i = 0; i < count; i++)
        middle(i); /* in outer */
    if (sink == 12345) {
        complain(count);
        abort();
    }
}

APART void __private_spelling(void) {
    sink += 7;
}

void public_name(void) __attribute__((weak, alias("__private_spelling")));

APART static void local(void) {
    sink += 11;
    sink *= 13;
}

int main(int argc, char **argv) {
    outer((unsigned)argc);
    public_name();
    local();
    puts(argv[0]);
    return 0;
}
