// Ten parallel loops, with OpenMP or, given -DTBB, with oneTBB. Prints what they add up to.
#include <atomic>
#include <cstdio>
#ifdef TBB
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <tbb/global_control.h>
#endif

static std::atomic<long> total;

__attribute__((noinline)) void step(int) {
    for (volatile int i = 0; i < 200000; i = i + 1) {
    }
    total++;
}

int main() {
#ifdef TBB
    tbb::global_control control(tbb::global_control::max_allowed_parallelism, 2);
    tbb::task_arena arena(2);
#endif
    for (int round = 0; round < 10; round++) {
#ifdef TBB
        arena.execute([] { tbb::parallel_for(0, 40, step); });
#else
#pragma omp parallel for num_threads(2)
        for (int i = 0; i < 40; i++)
            step(i);
#endif
    }
    std::printf("%ld\n", total.load());
}
