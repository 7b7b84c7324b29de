/* Runs until it is killed. `shared` gets 30% of the time through `left` and 10% through `right`,
 * and `alone` gets 60%. After SIGUSR1 only `later` runs. The argument names the thread. */
#include "spin.h"

#include <signal.h>
#include <sys/prctl.h>

static volatile sig_atomic_t is_later;

SPINNER(shared)
SPINNER(alone)
SPINNER(later)

__attribute__((noinline)) void left(void) {
    shared(0.015);
    __asm__ volatile("");
}

__attribute__((noinline)) void right(void) {
    shared(0.005);
    __asm__ volatile("");
}

static void move_on(int number) {
    is_later = number;
}

int main(int argc, char **argv) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGUSR1, move_on);
    if (argc > 1)
        prctl(PR_SET_NAME, argv[1]);
    while (!is_later) {
        left();
        right();
        alone(0.03);
    }
    for (;;)
        later(0.05);
}
