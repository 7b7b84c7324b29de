/* Copied to several files, each of which then has a static `compare` of its own. ENTRY names the
 * function that calls it, and no two files have the same STEP. */
static volatile long sink;

static __attribute__((noinline)) void compare(long count) {
    for (long i = 0; i < count; i++)
        sink += STEP;
}

void ENTRY(long count) {
    compare(count);
    sink++;
}
