/* Work that is spread over threads, which take no signals. Items are begun lowest first. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* Starts one thread, with all signals blocked but those of a fault. False if it cannot. */
bool thread_start(pthread_t *thread, size_t stack_size, void *(*run)(void *), void *argument);

struct pool_options {
    const char *name; /* of the threads, as `ps` shows it */
    size_t size, stack_size;
    /* `worker` is less than `size`, and no two calls at one time have the same. */
    void (*work)(void *context, size_t worker, size_t item);
    void *context;
};

struct thread_pool;

/* NULL if not even one thread can be started. */
struct thread_pool *thread_pool_new(struct pool_options options);
void thread_pool_free(struct thread_pool *pool);
/* Wakes at most `wanted` threads, and returns when all the items are done. Starting a thread takes
 * longer than waking one, so a pool is for work that comes often. */
void thread_pool_run(struct thread_pool *pool, size_t items, size_t wanted);

/* How many threads are worth having: the CPUs that this process may use, up to a limit. */
size_t parallel_width(void);
/* Calls `work` once for each index below `count`, from up to parallel_width threads. Each has a
 * stack as large as a main thread's. Returns when all are done. */
void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context);
