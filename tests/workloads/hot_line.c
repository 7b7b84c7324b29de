/* Nearly all the time goes to one marked line, or to one in a function that exists only inlined.
 * Usage: hot_line own|inlined|calls MILLISECONDS */
/* clang-format off */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEEP(x) __asm__ volatile("" : "+r"(x))
#define STEP(x) x = x * 6364136223846793005U + 1; KEEP(x);
#define STEPS(x) STEP(x) STEP(x) STEP(x) STEP(x) STEP(x) STEP(x) STEP(x) STEP(x)

static volatile unsigned long long sink;

__attribute__((noinline)) void grind(long count) {
    unsigned long long x = sink;
    for (long i = 0; i < count; i++) {
        STEPS(x) STEPS(x) STEPS(x) STEPS(x) /* own hot line */
    }
    sink = x;
}

static inline __attribute__((always_inline)) unsigned long long stir(unsigned long long x) {
    STEPS(x) STEPS(x) STEPS(x) STEPS(x) /* inlined hot line */
    return x;
}

__attribute__((noinline)) void host(long count) {
    unsigned long long x = sink;
    for (long i = 0; i < count; i++)
        x = stir(x); /* inlining line */
    sink = x;
}

__attribute__((noinline)) void caller(long count, int depth) {
    if (depth) {
        caller(count, depth - 1); /* recursing line */
    } else {
        grind(3 * count); /* three quarters */
        grind(count); /* one quarter */
    }
    sink++;
}

int main(int argc, char **argv) {
    while (argc == 3 && clock() < atol(argv[2]) * (CLOCKS_PER_SEC / 1000)) {
        if (strcmp(argv[1], "own") == 0)
            grind(50000);
        else if (strcmp(argv[1], "inlined") == 0)
            host(50000);
        else
            caller(10000 + rand() % 10000, 5);
    }
    return 0;
}
