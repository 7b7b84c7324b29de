/* A fixed amount of work in 42 functions of several kinds, so that its time follows the speed of
 * the machine. `large` has about half of the time, and `small` a tenth.
 *
 * many_parts ROUNDS [WHAT PERCENT]: `large`, `small` or `all` get that much more to do, and with
 * `wait` it sleeps for that part of the time that it took. */
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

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
    const char *slower = argc > 3 ? argv[2] : "";
    long more = argc > 3 ? atol(argv[3]) : 0, rounds = argc > 1 ? atol(argv[1]) : 0;
#define WITH_MORE(what, amount) ((amount) * (100 + (strcmp(slower, what) ? 0 : more)) / 100)
    for (long round = WITH_MORE("all", rounds); round > 0; round--) {
        TEN(CALL_FOUR)
        large(WITH_MORE("large", 1300000));
        small(WITH_MORE("small", 260000));
    }
    if (strcmp(slower, "wait") == 0)
        usleep((useconds_t)(clock() * more / 100));
    return 0;
}
