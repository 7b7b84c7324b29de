/* Usage: critical queue|passes COUNT
 * Two threads of OpenMP. With "queue", they take turns at a critical section whose work is in the
 * region's own body. With "passes", they only meet at barriers, and there is no lock. */
#include <omp.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) void queue(int turns) {
#pragma omp parallel for num_threads(2)
    for (int turn = 0; turn < turns; turn++) {
#pragma omp critical
        // clang-format off
        for (volatile int i = 0; i < 5000000; i++) {} /* the work */
        // clang-format on
    }
}

__attribute__((noinline)) void passes(int count) {
    for (int pass = 0; pass < count; pass++) {
#pragma omp parallel num_threads(2)
        for (volatile int i = 0; i < 20000 * (1 + omp_get_thread_num()); i++) {
        }
    }
}

int main(int count, char **words) {
    (strcmp(words[1], "queue") == 0 ? queue : passes)(atoi(words[count - 1]));
    return 0;
}
