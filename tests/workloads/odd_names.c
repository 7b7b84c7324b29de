/* Two threads that each spin for 0.15 s of CPU time, under names that no output may trust. */
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

static __attribute__((noinline)) void *spin(void *name) {
    prctl(PR_SET_NAME, name);
    for (struct timespec used = {0}; !used.tv_sec && used.tv_nsec < 150000000;) {
        for (volatile int i = 0; i < 200000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    return NULL;
}

int main(void) {
    pthread_t formula, escape;
    pthread_create(&formula, NULL, spin, "=1+1,\"x\"");
    pthread_create(&escape, NULL, spin, "\033[2J;\n\xff計");
    pthread_join(formula, NULL);
    pthread_join(escape, NULL);
    return 0;
}
