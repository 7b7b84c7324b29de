/* Allocates where a preloaded library is most easily hurt: under a hail of signals whose handler
 * maps memory, around vfork, and between loading and unloading a library. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static void *volatile sink;
static volatile sig_atomic_t signals;

static void in_handler(int number) {
    (void)number;
    munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
    signals++;
}

APART static void under_signals(void) {
    signal(SIGALRM, in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (int i = 0; i < 200000; i++) {
        sink = malloc(50);
        free(sink);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
}

APART static void after_vfork(void) {
    pid_t child = vfork();
    if (!child) {
        execlp("true", "true", (char *)NULL);
        _exit(1);
    }
    waitpid(child, NULL, 0);
    sink = malloc(300);
}

APART static void after_unloading(void) {
    dlclose(dlopen("libm.so.6", RTLD_NOW));
    sink = malloc(700);
}

int main(void) {
    under_signals();
    for (int i = 0; i < 10; i++) {
        after_vfork();
        after_unloading();
    }
    printf("%d\n", (int)signals);
    return 0;
}
