/* Writes recordings that are consecutive parts of one run as a single recording. What the parts
 * share appears once, times run on from part to part, and the totals are their sums. Only one part
 * need be in memory at a time. Names and raw stacks are left out. */
#pragma once

#include "base/map.h"
#include "recording/recording.h"
#include "recording/writer.h"

/* A function of a kernel module, or a BPF program. */
struct loaded_range {
    uint64_t offset, size;
};

/* Set `writer`, which stays the caller's, and leave the rest zero. */
struct join {
    struct writer *writer;
    struct usage usage;
    uint64_t samples;
    size_t events;
    struct map processes, threads, modules, symbols, notes; /* by a hash of what they state */
    VEC(struct loaded_range) loaded; /* in the present module of the kernel */
};

/* The writer is flushed along the way; its end is for the caller to write. */
ERROR_RESULT struct error *join_add(struct join *join, const struct recording *part);
void join_free(struct join *join);
