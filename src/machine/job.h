/* This process's place in a parallel job, as its launcher states it in the environment. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct job {
    uint64_t rank;      /* 1 + the rank, or 0 outside a job */
    uint64_t ranks;     /* 0 if the launcher does not tell */
    bool is_on_several; /* it is known to run on more than one host */
};

struct job job_of_this_process(void);

static inline bool job_has_other_ranks(struct job job) {
    return job.rank > 1 || (job.rank && job.ranks != 1);
}
