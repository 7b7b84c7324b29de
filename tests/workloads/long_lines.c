/* Spends its time in the C library, called from one line that is far wider than half a window. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char text[1 << 16];
static volatile size_t total_of_all_the_lengths;

__attribute__((noinline)) void measure(void) {
    for (size_t start = 0; start < 100; start++)
        total_of_all_the_lengths = total_of_all_the_lengths + strlen(text + start) + start; /* end */
}

int main(int argc, char **argv) {
    memset(text, 'x', sizeof text - 1);
    for (clock_t end = atol(argv[argc - 1]) * (CLOCKS_PER_SEC / 1000); clock() < end;)
        measure();
}
