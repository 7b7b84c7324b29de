/* A CPU's timer gives a process that is preempted at each sample too many of them. It runs on while
 * the process waits, and on a crowded CPU the process's turns end just after a sample, and not on
 * average half a period later. Either is the same for all of the program's functions. So the
 * samples are held against the process's CPU clock, and any excess is dropped at random. */
#pragma once

#include "base/map.h"
#include "collect/sampler/dither.h"
#include "track/stream/perf_record.h"

/* `{0}` is ready for use. */
struct overcount {
    struct map processes; /* by pid */
    uint64_t next_review;
    /* Of all of them, lately, before any dropping. A new process starts with their ratio. */
    uint64_t sampled_ns, cpu_ns;
};

void overcount_free(struct overcount *overcount);
/* Whether to keep a sample that stands for `weight` nanoseconds. */
bool overcount_keeps(struct overcount *overcount, struct dither *dither,
                     const struct perf_sample *sample, uint64_t weight);
/* Comes when the rings have just been read. `now` is on the samples' clock. */
void overcount_review(struct overcount *overcount, uint64_t now);
