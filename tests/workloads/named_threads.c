/* Threads whose names look like the other fields of perf script, one after another. Each spins in
 * an inlined function, makes system calls and sleeps. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile double sum;

static inline __attribute__((always_inline)) void inner(int count) {
    for (int i = 0; i < count; i++)
        sum += i;
}

__attribute__((noinline)) void hot(void) {
    inner(3000000);
}

/* Its name is a hexadecimal number too. */
__attribute__((noinline)) void face(void) {
    for (int i = 0; i < 10000; i++)
        syscall(SYS_getppid);
}

static void *run(void *name) {
    prctl(PR_SET_NAME, name);
    hot();
    face();
    usleep(100);
    return NULL;
}

int main(void) {
    char *names[] = {"a b 12", "x: [1] 2.5:", "77", "cc1", "# (x)", "K", "ääääääää"};
    for (unsigned i = 0; i < sizeof names / sizeof *names; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, run, names[i]);
        pthread_join(thread, NULL);
    }
}
