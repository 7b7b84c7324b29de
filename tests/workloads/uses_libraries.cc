// Spends nearly all its time in code that is not its own: a third in inlined standard headers, a
// third in libc, and a third in its own callback, which libc calls.
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <vector>

#ifndef LOOK_UP_PARTS
#define LOOK_UP_PARTS 1
#endif

static volatile size_t sink;
static const double PART_SECONDS = 0.1;

static double now() {
    timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

extern "C" __attribute__((noinline)) void look_up() {
    std::map<unsigned, unsigned> counts;
    for (double end = now() + LOOK_UP_PARTS * PART_SECONDS; now() < end;)
        for (unsigned i = 0; i < 1000; i++)
            counts[i * 7919 % 503]++; // in the headers
    sink = counts.size();
}

extern "C" __attribute__((noinline)) void measure() {
    std::vector<char> text(1 << 20, 'x');
    text.back() = 0;
    for (double end = now() + PART_SECONDS; now() < end;)
        for (size_t i = 0; i < 4; i++)
            sink = strlen(text.data() + i); // in libc
}

extern "C" int slow_order(const void *, const void *) {
    for (double end = now() + PART_SECONDS; now() < end;)
        for (int i = 0; i < 50000; i++)
            sink = i;
    return 0;
}

int main() {
    look_up();
    measure();
    int pair[2] = {};
    qsort(pair, 2, sizeof *pair, slow_order);
}
