/* Small programs whose profiles are known without a profiler. Each keeps its own account of the
 * time and the work that went into its routines. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum routine {
    ROUTINE_FIRST, /* these three are one loop of SPIN_INSTRUCTIONS a step, which never waits */
    ROUTINE_SECOND,
    ROUTINE_THIRD,
    ROUTINE_KERNEL, /* has the kernel fill a buffer */
    ROUTINE_COIN,   /* a step has a branch that goes either way at random */
    ROUTINE_STEADY, /* the same code, whose branch always goes one way */
    ROUTINE_FAR,    /* a step waits for a load from a random line of the far object */
    ROUTINE_NEAR,   /* the same code, on the near object */
    ROUTINE_MIXED,  /* a step loads from both objects, and stores to the written one */
    ROUTINE_EVICT,  /* drives the far object out of the caches, however large they are */
    ROUTINE_DRIVER, /* calls the others */
    ROUTINE_ELSEWHERE,
    ROUTINE_COUNT,
};

enum object {
    OBJECT_FAR,  /* larger than any core's own caches */
    OBJECT_NEAR, /* stays in L1, as the next does */
    OBJECT_WRITTEN,
    OBJECT_ELSEWHERE,
};

enum workload {
    WORKLOAD_SPLIT,    /* first, second, third and kernel, as 5 : 3 : 2 : 2 */
    WORKLOAD_BRANCHES, /* coin and steady */
    WORKLOAD_MISSES,   /* far and near */
    WORKLOAD_STALLS,   /* far and first */
    WORKLOAD_ACCESSES, /* mixed */
};

#ifdef __x86_64__
#define SPIN_INSTRUCTIONS 16
#else
#define SPIN_INSTRUCTIONS 2
#endif

struct work_done {
    uint64_t cpu_ns[ROUTINE_COUNT], steps[ROUTINE_COUNT];
};

/* What the routines work on. A process that is forked after it was opened has the same addresses.
 */
struct playground {
    uint8_t *objects;
    int zero_fd;
    uint32_t random, evicted_lines;
};

/* Close it even if this fails. */
ERROR_RESULT struct error *playground_open(struct playground *ground);
void playground_close(struct playground *ground);
enum object playground_object_at(const struct playground *ground, uint64_t address);

/* Touches the memory that the workload needs, so that running it causes no page faults. */
void workload_prepare(enum workload workload, struct playground *ground);
/* Its routines take turns, of uneven length, until they have used about `cpu_ns`. */
struct work_done workload_run(enum workload workload, struct playground *ground, uint64_t cpu_ns);
/* Whose code lies at that address of this program. */
enum routine routine_at(uint64_t address);
