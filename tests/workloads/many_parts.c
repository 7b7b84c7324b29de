/* A fixed amount of work in 42 functions of several kinds, so that its time follows the speed of
 * the machine. `many_parts ROUNDS large` or `small` gives that function a third more to do. */
#include <stdlib.h>
#include <string.h>

enum {
    TABLE_SIZE = 1 << 20
};

static volatile unsigned sink;
static unsigned table[TABLE_SIZE];

#define PART(name, step)                                                                           \
    __attribute__((noinline)) void name(long count) {                                              \
        unsigned x = sink + __COUNTER__;                                                           \
        for (long i = 0; i < count; i++) {                                                         \
            step;                                                                                  \
            __asm__ volatile("" : "+r"(x));                                                        \
        }                                                                                          \
        sink = x;                                                                                  \
    }

#define MULTIPLY x = x * 1664525 + 1013904223
#define FOUR_PARTS(n)                                                                              \
    PART(multiply_##n, MULTIPLY)                                                                   \
    PART(divide_##n, x = x / (unsigned)(i | 1) + 99991)                                            \
    PART(load_##n, MULTIPLY; x += table[x >> 12] & (i % 16 ? 0 : 1))                               \
    PART(store_##n, table[i % TABLE_SIZE] = x++)
#define CALL_FOUR(n) multiply_##n(40000), divide_##n(10000), load_##n(2000), store_##n(40000);
#define TEN(each) each(0) each(1) each(2) each(3) each(4) each(5) each(6) each(7) each(8) each(9)

TEN(FOUR_PARTS)
PART(large, MULTIPLY)
PART(small, MULTIPLY)

int main(int argc, char **argv) {
    const char *slower = argc > 2 ? argv[2] : "";
    for (long round = argc > 1 ? atol(argv[1]) : 0; round > 0; round--) {
        TEN(CALL_FOUR)
        large(strcmp(slower, "large") == 0 ? 800000 : 600000);
        small(strcmp(slower, "small") == 0 ? 280000 : 210000);
    }
    return 0;
}
