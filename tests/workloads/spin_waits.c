/* Usage: spin_waits SECONDS
 * Threads that wait in different ways, each for SECONDS of its own CPU time, and threads that work
 * in loops which look much like those. A thread is named after its way. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct way {
    const char *name;
    void (*run)(struct way *way);
    pthread_t thread;
    atomic_int is_held;
    pthread_spinlock_t lock;
    struct way *volatile next;
    volatile double result;
} __attribute__((aligned(128)));

static void spin_lock(struct way *way) {
    pthread_spin_lock(&way->lock);
}

static void spin_pause(struct way *way) {
    while (atomic_exchange(&way->is_held, 1))
        while (way->is_held)
#ifdef __x86_64__
            __builtin_ia32_pause();
#else
            __asm__ volatile("yield");
#endif
}

static void spin_flag(struct way *way) {
    while (way->is_held)
        continue;
}

static void spin_exchange(struct way *way) {
    while (atomic_exchange(&way->is_held, 1))
        continue;
}

static void spin_yield(struct way *way) {
    while (way->is_held)
        sched_yield();
}

static void work_count(struct way *way) {
    long turns = 0;
    while (way->is_held)
        turns++;
    way->result = (double)turns;
}

static void work_multiply(struct way *way) {
    double product = 2;
    while (way->is_held)
        product *= 1.0000000001;
    way->result = product;
}

static void work_chase(struct way *way) {
    for (way = way->next; way;)
        way = way->next;
}

/* Its lock is always free. */
static void work_lock(struct way *way) {
    pthread_spinlock_t own;
    pthread_spin_init(&own, 0);
    while (way->is_held) {
        pthread_spin_lock(&own);
        pthread_spin_unlock(&own);
    }
}

#define WAY(function) {.name = #function, .run = function}
static struct way ways[] = {WAY(spin_lock),     WAY(spin_pause), WAY(spin_flag),
                            WAY(spin_exchange), WAY(spin_yield), WAY(work_count),
                            WAY(work_multiply), WAY(work_chase), WAY(work_lock)};

static void *start(void *argument) {
    struct way *way = argument;
    pthread_setname_np(pthread_self(), way->name);
    way->run(way);
    return NULL;
}

static double seconds_of(pthread_t thread) {
    clockid_t clock;
    struct timespec now;
    pthread_getcpuclockid(thread, &clock);
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **words) {
    for (struct way *way = ways; way < ways + sizeof ways / sizeof *ways; way++) {
        way->is_held = 1;
        way->next = way;
        pthread_spin_init(&way->lock, 0);
        pthread_spin_lock(&way->lock);
        pthread_create(&way->thread, NULL, start, way);
        /* A thread that yields to other programs can take very long to use its time. */
        for (int naps = 0; seconds_of(way->thread) < atof(words[1]) && naps < 400; naps++)
            usleep(5000);
        way->is_held = 0;
        way->next = NULL;
        pthread_spin_unlock(&way->lock);
        pthread_join(way->thread, NULL);
    }
    return 0;
}
