/* beyond_copy WHERE: spins below 100 KB of stack, or on another stack. To be built with frame
 * pointers. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FRAME __attribute__((noipa)) static
#define STAY() __asm__ volatile("" ::: "memory")

static volatile sig_atomic_t is_done;

/* As a leaf, it has no frame record. */
FRAME __attribute__((optimize("omit-frame-pointer"))) void spin(void) {
    for (volatile int i = 0; i < 1000000; i++)
        ;
}

FRAME void work(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        spin();
    is_done = 1;
}

FRAME void descend(int depth) {
    char bytes[2048];
    memset(bytes, depth, sizeof bytes);
    depth ? descend(depth - 1) : work();
    __asm__ volatile("" ::"r"(bytes) : "memory");
}

FRAME void *thread_main(void *unused) {
    descend(49);
    STAY();
    return unused;
}

/* The kernel's chain passes over the caller of this one. */
FRAME __attribute__((optimize("omit-frame-pointer"))) void without_record(void) {
    descend(49);
    STAY();
}

FRAME void passed_over(void) {
    without_record();
    STAY();
}

FRAME void handler(int number) {
    work();
    STAY();
}

FRAME void interrupted(void) {
    stack_t stack = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
    sigaltstack(&stack, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    timer_t timer;
    timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 20000000}, NULL);
    while (!is_done)
        ;
}

int main(int count, char **arguments) {
    pthread_t thread;
    if (strcmp(arguments[1], "main") == 0)
        descend(49);
    else if (strcmp(arguments[1], "gap") == 0)
        passed_over();
    else if (strcmp(arguments[1], "signal") == 0)
        interrupted();
    else if (pthread_create(&thread, NULL, thread_main, NULL) == 0)
        pthread_join(thread, NULL);
    STAY();
    return 0;
}
