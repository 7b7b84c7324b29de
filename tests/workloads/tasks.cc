// Usage: tasks SECONDS
// TBB with two threads. Each of twenty loops has one long task and a short one, so a thread is
// left to look for work. `compute` takes a little over SECONDS in all, and prints how much.
#include "stolen.h"

#include <atomic>
#include <cstdlib>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

SPINNER(compute)

static std::atomic<long> work_us, stolen_us;

__attribute__((noinline)) void solve(double seconds) {
    tbb::parallel_for(0, 2, [=](int i) {
        double stolen_before = stolen_seconds(), start = thread_seconds();
        compute(seconds * (i ? 1 : 3) / 4);
        work_us += (thread_seconds() - start) * 1e6;
        stolen_us += stolen_since(stolen_before) * 1e6;
    });
    __asm__ volatile("# no tail call");
}

int main(int, char **words) {
    tbb::global_control threads(tbb::global_control::max_allowed_parallelism, 2);
    tbb::task_arena(2).execute([=] {
        for (int step = 0; step < 20; step++)
            solve(std::atof(words[1]) / 20);
    });
    printf("{\"work\": %f, \"stolen\": %f}\n", work_us / 1e6, stolen_us / 1e6);
}
