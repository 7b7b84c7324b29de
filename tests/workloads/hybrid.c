/* MPI and OpenMP together. In each step every rank runs `smooth` on two threads. Then the last rank
 * spends 0.1 s in `assemble`, and the others wait for it. Each prints what its own clocks saw. */
#include "spin.h"

#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum {
    STEPS = 3
};

SPINNER(smooth)
SPINNER(assemble)

static double time_of_day(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **words) {
    int rank, ranks, level;
    MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Barrier(MPI_COMM_WORLD);
    double waited = 0, from = 0, to = 0;
    for (int step = 0; step < STEPS; step++) {
#pragma omp parallel num_threads(2)
        smooth(0.03);
        MPI_Barrier(MPI_COMM_WORLD);
        from = time_of_day();
        if (rank == ranks - 1)
            assemble(0.1);
        to = time_of_day();
        MPI_Allreduce(MPI_IN_PLACE, &level, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        waited += time_of_day() - to;
    }
    char host[64] = "";
    gethostname(host, sizeof host - 1);
    printf("{\"rank\": %d, \"host\": \"%s\", \"waited\": %f, \"from\": %f, \"to\": %f}\n", rank, host,
           waited, from, to);
    return MPI_Finalize();
}
