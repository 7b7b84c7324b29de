/* The recorder's totals, which are measured apart from the samples. */
#pragma once

#include "collect/recorder.h"

static inline bool accounts_have_idle(const struct recorder *recorder) {
    return recorder->sampler.target.plan->target == TARGET_SYSTEM;
}

/* Passes over the CPU time since the last accounts_read, or since the events were opened. */
void accounts_skip(struct recorder *recorder);
/* Does nothing before the start, or in a pause. */
void accounts_read(struct recorder *recorder);
/* Writes the totals of the present recording. */
void accounts_write(struct recorder *recorder, uint64_t now);
