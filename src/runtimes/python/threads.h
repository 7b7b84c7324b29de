/* Finds the interpreter's states of a thread that the kernel names. */
#pragma once

#include "base/vec.h"
#include "runtimes/python/memory.h"

enum {
    /* A thread has a state in each interpreter that it is within. */
    THREAD_STATE_LIMIT = 4
};

/* What is remembered of a thread from sample to sample. All but the first two start as zero. */
struct python_thread {
    uint32_t pid, tid;
    uint64_t robust_list; /* lies in its `struct pthread`; or 0 */
    uint64_t inner_tid;   /* in its own pid namespace; known only if it has no `robust_list` */
    uint64_t state;       /* where it was last found, or 0 */
    uint64_t newest_id;   /* of the interpreter's states, at the last search */
    uint64_t misses;      /* since it was last found */
};

/* The address of an interpreter's GIL. `runtime` is that of _PyRuntime. */
uint64_t python_gil(const struct python *python, uint64_t runtime, uint64_t interpreter);
/* Gives those that have frames, the newest interpreter's first, and returns how many. */
size_t python_thread_find_states(struct python_thread *thread, const struct python *python,
                                 uint64_t runtime, uint64_t states[THREAD_STATE_LIMIT]);
