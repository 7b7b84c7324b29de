/* rhythm PERIOD_NS BUSY_NS SECONDS: in each period of the clock, works for BUSY_NS and sleeps for
 * the rest. The first quarter of the work is in `early`, and the rest in `late`. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>

#define SECOND 1000000000

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * SECOND + time.tv_nsec;
}

#define PART(name)                                                                                 \
    __attribute__((noinline)) void name(int64_t until) {                                           \
        while (now() < until)                                                                      \
            for (volatile int i = 0; i < 50; i++)                                                  \
                __asm__ volatile("# " #name);                                                      \
    }

PART(early)
PART(late)

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    int64_t period = atoll(argv[1]), busy = atoll(argv[2]), first = now();
    prctl(PR_SET_TIMERSLACK, 1);
    /* It counts the beats that it made, so that a busy machine does not shorten the work. */
    for (int64_t left = (int64_t)(atof(argv[3]) * SECOND) / busy; left > 0; left--) {
        int64_t start = first + (now() - first) / period * period;
        if (busy < period) {
            start += period;
            struct timespec wake = {start / SECOND, start % SECOND};
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
            start = now();
        }
        early(start + busy / 4);
        late(start + busy);
    }
}
