/* One region of OpenMP, and other code that the runtime calls. As it starts, libomp looks for a
 * tool, and a static libgomp calls sysconf, for which link with --wrap=sysconf and -DWRAPS. Both
 * are slow here. The region's body ends in jumps, so the two threads have no frame of it in common.
 */
#include "spin.h"

#include <omp.h>

SPINNER(start_up)
SPINNER(lead)
SPINNER(follow)

#ifdef WRAPS
long __real_sysconf(int name);

long __wrap_sysconf(int name) {
    start_up(0.02);
    return __real_sysconf(name);
}
#else
void *ompt_start_tool(unsigned version, const char *runtime) {
    start_up(0.02);
    return 0;
}
#endif

static _Atomic int has_followed;

__attribute__((noinline)) void leader(void) {
    do
        lead(0.01);
    while (!has_followed);
    lead(0.01);
}

__attribute__((noinline)) void worker(void) {
    follow(0.05);
    has_followed = 1;
}

int main(void) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num())
        worker();
    else
        leader();
    return 0;
}
