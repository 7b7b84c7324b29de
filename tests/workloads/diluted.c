/* Two threads do private work, and store their progress with one access in EVERY:
 * diluted adjacent|padded EVERY SECONDS. Each has a CPU of its own. It prints their rounds. */
#define _GNU_SOURCE
#include "own_cpu.h"
#include "spin.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Alignas(128) volatile long progress[32];
static _Alignas(128) long every;
static double seconds;

__attribute__((noinline)) void work(volatile long *own, volatile long *done) {
    for (long i = 0, left = every; i < 1000000; i++) {
        own[i & 255] = i;
        if (--left == 0) {
            *done = i; /* site: progress */
            left = every;
        }
    }
}

static void *worker(void *done) {
    long own[256], rounds = 0;
    stay_on_cpu(done != progress);
    for (; thread_seconds() < seconds; rounds++)
        work(own, done);
    return (void *)rounds;
}

int main(int count, char **words) {
    if (count != 4)
        return 2;
    every = atol(words[2]);
    seconds = atof(words[3]);
    pthread_t other;
    void *rounds;
    if (pthread_create(&other, NULL, worker, (void *)&progress[strcmp(words[1], "padded") ? 1 : 16]))
        return 1;
    long own_rounds = (long)worker((void *)progress);
    pthread_join(other, &rounds);
    printf("%ld rounds\n", own_rounds + (long)rounds);
    return 0;
}
