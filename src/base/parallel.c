#include "base/parallel.h"

#include "base/memory.h"
#include "base/side_by_side.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

enum {
    WIDTH_LIMIT = 16,
    LOOP_STACK_SIZE = 8 << 20,
};

struct thread_pool {
    struct pool_options options;
    pthread_t *threads;
    size_t size;

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t has_work, is_done;
    size_t next_worker;
    size_t items, taken, done;
    bool is_closing;
};

static void *serve(void *argument) {
    struct thread_pool *pool = argument;
    prctl(PR_SET_NAME, pool->options.name, 0, 0, 0);
    pthread_mutex_lock(&pool->lock);
    for (size_t worker = pool->next_worker++; !pool->is_closing;) {
        if (pool->taken == pool->items) {
            pthread_cond_wait(&pool->has_work, &pool->lock);
            continue;
        }
        size_t item = pool->taken++;
        pthread_mutex_unlock(&pool->lock);
        pool->options.work(pool->options.context, worker, item);
        pthread_mutex_lock(&pool->lock);
        if (++pool->done == pool->items)
            pthread_cond_signal(&pool->is_done);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

bool thread_start(pthread_t *thread, size_t stack_size, void *(*run)(void *), void *argument) {
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS); /* for a mapped file that shrinks */
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    bool has_started = pthread_create(thread, &attributes, run, argument) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

struct thread_pool *thread_pool_new(struct pool_options options) {
    struct thread_pool *pool = memory_new(1, sizeof *pool);
    pool->options = options;
    pool->threads = memory_new(options.size, sizeof *pool->threads);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->is_done, NULL);
    while (pool->size < options.size &&
           thread_start(&pool->threads[pool->size], options.stack_size, serve, pool))
        pool->size++;
    if (!pool->size)
        thread_pool_free(TAKE(pool));
    return pool;
}

void thread_pool_free(struct thread_pool *pool) {
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->size; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->is_done);
    pthread_cond_destroy(&pool->has_work);
    pthread_mutex_destroy(&pool->lock);
    free(pool->threads);
    free(pool);
}

void thread_pool_run(struct thread_pool *pool, size_t items, size_t wanted) {
    pthread_mutex_lock(&pool->lock);
    pool->items = items;
    pool->taken = pool->done = 0;
    pthread_mutex_unlock(&pool->lock);
    if (wanted >= pool->size)
        pthread_cond_broadcast(&pool->has_work);
    else
        while (wanted--)
            pthread_cond_signal(&pool->has_work);
    pthread_mutex_lock(&pool->lock);
    while (pool->done < pool->items)
        pthread_cond_wait(&pool->is_done, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

size_t parallel_width(void) {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) > WIDTH_LIMIT)
        return WIDTH_LIMIT;
    return (size_t)CPU_COUNT(&cpus);
}

struct loop {
    void (*work)(void *context, size_t index);
    void *context;
};

static void run_iteration(void *context, size_t worker, size_t index) {
    const struct loop *loop = context;
    loop->work(loop->context, index);
}

void parallel_for(size_t count, void (*work)(void *context, size_t index), void *context) {
    struct loop loop = {.work = work, .context = context};
    size_t width = parallel_width(), size = count < width ? count : width;
    struct pool_options options = {.name = "scorch-worker",
                                   .size = size,
                                   .stack_size = LOOP_STACK_SIZE,
                                   .work = run_iteration,
                                   .context = &loop};
    struct thread_pool *pool = size > 1 ? thread_pool_new(options) : NULL;
    if (pool)
        thread_pool_run(pool, count, size);
    else
        for (size_t index = 0; index < count; index++)
            work(context, index);
    thread_pool_free(pool);
}

static void *run_second(void *loop) {
    run_iteration(loop, 0, 1);
    return NULL;
}

void side_by_side(bool is_large, void (*work)(void *context, size_t side), void *context) {
    struct loop loop = {.work = work, .context = context};
    pthread_t thread;
    bool has_started = is_large && parallel_width() > 1 &&
                       thread_start(&thread, LOOP_STACK_SIZE, run_second, &loop);
    work(context, 0);
    if (has_started)
        pthread_join(thread, NULL);
    else
        work(context, 1);
}
