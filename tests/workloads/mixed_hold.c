/* While another thread waits, `update` holds a lock for 40 ms of sleep and for 120 ms of CPU
 * time. The CPU time is spread over twelve loops, so no single place has as much as the sleep. */
#include "spin.h"

#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

#define WORK                                                                                       \
    for (double end = thread_seconds() + 0.01; thread_seconds() < end;)                            \
        for (volatile int i = 0; i < 200000; i++) {                                                \
        }
#define FOUR_TIMES(code) code code code code

__attribute__((noinline)) void update(void) {
    for (volatile int nap = 0; nap < 4; nap++)
        usleep(10000);
#ifdef ONLY_SLEEPS
    usleep(200000);
    __asm__ volatile("# no tail call");
#else
    FOUR_TIMES(WORK WORK WORK)
#endif
}

static void *wait_for_update(void *unused) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

int main(void) {
    pthread_t waiter;
    pthread_mutex_lock(&mutex);
    pthread_create(&waiter, NULL, wait_for_update, NULL);
    update();
    pthread_mutex_unlock(&mutex);
    return pthread_join(waiter, NULL);
}
