/* Nearly all its time goes to one division, which is the only instruction of an inlined function.
 * The timer interrupts after it, on the caller's line. */
#include <stdint.h>

volatile double sink, divisor = 1.0000001;
volatile uint64_t turns;

static inline __attribute__((always_inline)) double slow_division(double value, double by) {
    return value / by; /* slow */
}

__attribute__((noinline)) static void work(double value, double by) {
    for (int i = 0; i < 40 * 1000 * 1000; i++) {
        turns = 0;
        __asm__ volatile("" : "+x"(value) : : "memory");
        value = slow_division(value, by);
        __asm__ volatile("" : "+x"(value) : : "memory");
        sink = value; /* after */
    }
}

int main(void) {
    work(1e30, divisor);
    return 0;
}
