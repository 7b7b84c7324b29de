/* Why a program's threads do not scale: spinning, serial sections, uneven parallel regions, and the
 * ranks that others wait for. docs/threads.md says what the figures mean. */
#pragma once

#include "base/text.h"
#include "profile/activity.h"
#include "profile/selection.h"

struct thread_time {
    uint32_t thread;
    uint64_t work_ns, spin_ns;
    uint64_t blocked_ns; /* without waits in the recording, its time off the CPU between samples */
    uint64_t preempted_ns; /* 0 without them */
};

/* What one function, or one line of it, costs the run. */
struct cost {
    uint64_t key;              /* what tells it from the others in its list */
    struct place place;        /* the nearest in the program's own code */
    double ns;                 /* that it costs */
    struct time_range longest; /* of the unbroken stretches that were seen */
};

struct spin_site {
    struct cost cost; /* CPU time */
    enum activity activity;
    uint32_t in; /* the function that the program called there; its own if it spins itself */
};

struct parallel_region {
    struct cost cost; /* the elapsed time that even shares would save */
    double elapsed_ns, work_ns, spin_ns;
    double critical_ns;       /* the work of whichever thread had most, each time that it ran */
    double excess_ns;         /* its part above the mean */
    double least_ns, most_ns; /* of one thread's work, all those times together */
    uint32_t busiest;         /* that thread */
    size_t threads;
    bool is_beyond_noise; /* its imbalance is more than the chance of sampling explains */
};

/* A function that one rank was in while others waited in MPI. */
struct awaited_rank {
    struct cost cost; /* their waiting */
    uint32_t process;
};

struct rank_time {
    uint32_t process;
    double work_ns, wait_ns, awaited_ns;
};

struct scaling {
    VEC(struct thread_time) threads; /* the busiest first */
    uint64_t work_ns, spin_ns, mpi_wait_ns;
    VEC(struct spin_site) spins; /* like the next three, the most costly first */

    /* The rest needs the time of every sample, and is empty without. */
    VEC(struct cost) serial; /* by function */
    VEC(struct parallel_region) regions;
    VEC(struct awaited_rank) awaited;
    VEC(struct rank_time) ranks;
    bool has_timeline;
    bool has_waits;
    bool has_teams;    /* of OpenMP: then serial is what lies outside their regions */
    size_t runs;       /* the inputs, if each was judged by itself; otherwise 1 */
    double elapsed_ns; /* summed over those */
    double serial_ns;
    double sure_serial_ns; /* the part that preemption of the other threads cannot explain */
    size_t width;          /* the threads that the program could keep busy */
};

/* The profile's event that stands for CPU time, or the count of its events. */
size_t profile_cpu_event(const struct profile *profile);

/* Applies the selection's filters, whatever its event. The profile must have a CPU event. */
void scaling_find(const struct selection *selection, struct scaling *scaling);
void scaling_free(struct scaling *scaling);

static inline double scaling_spin_share(const struct scaling *scaling) {
    uint64_t cpu_ns = scaling->work_ns + scaling->spin_ns;
    return cpu_ns ? (double)scaling->spin_ns / (double)cpu_ns : 0;
}

static inline double scaling_share_of_run(const struct scaling *scaling, double ns) {
    return ns < scaling->elapsed_ns ? ns / scaling->elapsed_ns : ns > 0;
}

/* Of the critical work, the part that even shares would save. */
static inline double region_imbalance(const struct parallel_region *region) {
    return region->critical_ns > 0 ? region->excess_ns / region->critical_ns : 0;
}

/* By Amdahl's law, for saving so much of the elapsed time. */
double scaling_speedup(const struct scaling *scaling, double saved_ns);
/* Likewise, for spreading so much serial time over all threads. */
double scaling_serial_speedup(const struct scaling *scaling, double serial_ns);

/* "rank 3", or "process 812" where the recording knows no rank. */
struct short_text rank_text(const struct profile *profile, uint32_t process);
