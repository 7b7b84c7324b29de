/* Usage: malloc_pairs COUNT [WAIT_MS]. After the wait, allocates and frees so many blocks, and prints
 * the nanoseconds of CPU time that a pair took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

__attribute__((noinline)) static void churn(long count) {
    while (count--) {
        void *volatile block = malloc(32);
        free(block);
    }
}

int main(int argc, char **argv) {
    long count = atol(argv[1]);
    churn(1000);
    usleep(argc > 2 ? (useconds_t)atoi(argv[2]) * 1000 : 0);
    double began = cpu_ns();
    churn(count);
    printf("%.2f\n", (cpu_ns() - began) / (double)count);
}
