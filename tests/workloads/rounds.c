/* Gives each analysis a known answer. For each line "first SECONDS" or "second SECONDS" it holds
 * some blocks, sleeps once, reads one array for that much CPU time, and then answers. */
#include "spin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORDS = 1 << 20,
    MOST_BLOCKS = 1000
};

void *blocks[MOST_BLOCKS];
long global_words[WORDS];
volatile long sink;

#define ROUND(name, count, size)                                                                   \
    __attribute__((noipa)) void hold_##name(void) {                                                \
        for (int i = 0; i < (count); i++)                                                          \
            blocks[i] = malloc(size);                                                              \
        for (int i = 0; i < (count); i++)                                                          \
            free(blocks[i]);                                                                       \
    }                                                                                              \
    __attribute__((noipa)) void nap_##name(void) {                                                 \
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);                                 \
    }                                                                                              \
    __attribute__((noipa)) void read_##name(const long *words, double seconds) {                   \
        for (double end = thread_seconds() + seconds; thread_seconds() < end;) {                   \
            long sum = 0;                                                                          \
            for (long i = 0; i < WORDS; i++)                                                       \
                sum += words[i * 4099 % WORDS];                                                    \
            sink = sum;                                                                            \
        }                                                                                          \
    }                                                                                              \
    static void name(const long *words, double seconds) {                                          \
        hold_##name();                                                                             \
        nap_##name();                                                                              \
        read_##name(words, seconds);                                                               \
    }

ROUND(first, 1000, 3000)
ROUND(second, 500, 1000)

__attribute__((noipa)) long *make_words(void) {
    return memset(malloc(sizeof global_words), 1, sizeof global_words);
}

int main(void) {
    long *heap_words = make_words();
    memset(global_words, 1, sizeof global_words);
    char function[16];
    double seconds;
    while (puts("ready") >= 0 && fflush(stdout) == 0 &&
           scanf("%15s %lf", function, &seconds) == 2) {
        if (strcmp(function, "first") == 0)
            first(global_words, seconds);
        else
            second(heap_words, seconds);
    }
    return 0;
}
