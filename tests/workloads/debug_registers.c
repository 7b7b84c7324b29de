/* Between spells of work on a table, takes all four debug registers as a debugger's watchpoints
 * would, and prints how many writes each saw. Exits with 77 if it cannot have one. */
#include "spin.h"

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

volatile long table[1 << 20], watched[4];

static int watch(volatile long *word) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = sizeof attr,
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = (unsigned long)word,
        .bp_len = HW_BREAKPOINT_LEN_8,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
}

int main(void) {
    for (int round = 0; round < 20; round++) {
        for (double end = thread_seconds() + 0.015; thread_seconds() < end;)
            for (long i = 0; i < 200000; i++)
                table[i * 521 & 0xfffff]++;
        int events[4];
        for (int i = 0; i < 4; i++)
            if ((events[i] = watch(&watched[i])) < 0)
                return 77;
        for (int i = 0; i < 4; i++) {
            long writes;
            for (int n = 0; n <= i; n++)
                watched[i] = n;
            if (read(events[i], &writes, sizeof writes) != sizeof writes)
                return 1;
            printf("%ld%c", writes, i < 3 ? ' ' : '\n');
            close(events[i]);
        }
    }
    return 0;
}
