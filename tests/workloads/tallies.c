/* Two threads each keep a tally, in neighbouring elements of one array. */
#define _GNU_SOURCE
#include "own_cpu.h"
#include "spin.h"

#include <pthread.h>

struct tally {
    volatile long count, sum;
};

_Alignas(64) struct tally tallies[2];

static void *keep(void *own) {
    struct tally *tally = own;
    stay_on_cpu(tally != tallies);
    while (thread_seconds() < 0.3)
        for (long i = 0; i < 1000000; i++) {
            tally->count++;
            tally->sum += i & 1;
        }
    return NULL;
}

int main(void) {
    pthread_t other;
    if (pthread_create(&other, NULL, keep, &tallies[1]))
        return 1;
    keep(&tallies[0]);
    return pthread_join(other, NULL);
}
