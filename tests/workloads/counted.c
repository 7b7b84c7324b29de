/* Known counts. Each argument is a job:
 *   faults=N    3N page faults in touch_many, and N in touch_few on a second thread
 *   sleeps=N    N context switches in doze
 *   calls=N     N getppid system calls in ask
 *   loops=N     2N instructions in count_down, and 6N in count_down_slowly
 *   wait=1      says "ready", and reads a byte of standard input */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))
#define TOUCH(pages)                                                                               \
    long page = sysconf(_SC_PAGESIZE);                                                             \
    volatile char *memory =                                                                        \
        mmap(NULL, (pages)*page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);      \
    madvise((void *)memory, (pages)*page, MADV_NOHUGEPAGE);                                        \
    for (long i = 0; i < (pages); i++)                                                             \
    memory[i * page] = 1

#if defined(__x86_64__)
#define LOOP(n, body) __asm__ volatile("1: " body "dec %0; jnz 1b" : "+r"(n) : : "cc")
#else
#define LOOP(n, body) __asm__ volatile("1: " body "subs %0, %0, #1; bne 1b" : "+r"(n) : : "cc")
#endif

APART void touch_many(long pages) {
    TOUCH(pages);
}

APART void *touch_few(void *pages) {
    TOUCH((long)pages);
    return NULL;
}

APART void doze(long times) {
    while (times--)
        nanosleep(&(struct timespec){0, 1000000}, NULL);
}

APART void ask(long times) {
    while (times--)
        syscall(SYS_getppid);
}

APART void count_down(long n) {
    LOOP(n, "");
}

APART void count_down_slowly(long n) {
    LOOP(n, "nop; nop; nop; nop; ");
}

static void fault(long n) {
    pthread_t thread;
    touch_many(3 * n);
    pthread_create(&thread, NULL, touch_few, (void *)n);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    for (char **job = argv + 1; *job; job++) {
        long n = atol(strchr(*job, '=') + 1);
        if (**job == 'f') {
            fault(n);
        } else if (**job == 's') {
            doze(n);
        } else if (**job == 'c') {
            ask(n);
        } else if (**job == 'l') {
            count_down(n);
            count_down_slowly(n);
        } else {
            puts("ready");
            fflush(stdout);
            getchar();
        }
    }
    return 0;
}
