/* Two threads with a counter each: neighbours PLACES WORK SECONDS.
 *
 *   PLACES  adjacent  `first` and `second` of the global `counters`: false sharing, if written
 *           heap      the same fields of a block on the heap
 *           padded    `first` and `distant`, in two lines: no sharing
 *           same      `first` for both: true sharing, if written
 *   WORK    store, atomic or read
 *
 * Both work until each has had so much CPU time. It prints how many rounds they made. */
#define _GNU_SOURCE
#include "own_cpu.h"
#include "spin.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define STEPS 100000

struct counters {
    _Alignas(128) volatile long first;
    volatile long second;
    long unused;
    _Alignas(128) volatile long distant;
};

struct counters counters;
static double seconds;
static void (*work)(volatile long *counter);
static _Alignas(128) int finished;

__attribute__((noinline)) void store(volatile long *counter) {
    for (long i = 0; i < STEPS; i++)
        *counter += 1;
}

__attribute__((noinline)) void add_atomically(volatile long *counter) {
    for (long i = 0; i < STEPS; i++)
        __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

__attribute__((noinline)) void load(volatile long *counter) {
    for (long i = 0; i < STEPS; i++)
        (void)*counter;
}

static void *worker(void *counter) {
    long rounds = 0;
    for (; thread_seconds() < seconds; rounds++)
        work(counter);
    __atomic_fetch_add(&finished, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&finished, __ATOMIC_RELAXED) < 2)
        work(counter);
    return (void *)rounds;
}

/* Two threads on one CPU never contend, so each gets its own where that is allowed. */
static pthread_t start(int nth_cpu, volatile long *counter) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    cpu_set_t chosen = nth_allowed_cpu(nth_cpu);
    if (CPU_COUNT(&chosen))
        pthread_attr_setaffinity_np(&attributes, sizeof chosen, &chosen);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, worker, (void *)counter) != 0)
        exit(1);
    return thread;
}

int main(int count, char **words) {
    if (count != 4)
        return 2;
    struct counters *block = aligned_alloc(128, sizeof *block); /* site: block */
    memset(block, 0, sizeof *block);
    struct counters *both = strcmp(words[1], "heap") == 0 ? block : &counters;
    volatile long *other = strcmp(words[1], "padded") == 0 ? &both->distant
                           : strcmp(words[1], "same") == 0 ? &both->first
                                                           : &both->second;
    work = strcmp(words[2], "store") == 0  ? store
           : strcmp(words[2], "read") == 0 ? load
                                           : add_atomically;
    seconds = atof(words[3]);
    pthread_t threads[] = {start(0, &both->first), start(1, other)};
    void *rounds[2];
    pthread_join(threads[0], &rounds[0]);
    pthread_join(threads[1], &rounds[1]);
    printf("%ld rounds\n", (long)rounds[0] + (long)rounds[1]);
    return 0;
}
