/* Sums the samples that a question cannot tell apart, as they are read. It is a cache: a sum that
 * loses its slot becomes a row, so equal rows may occur. Sums that differ only in their stacks
 * never compete for a slot. `{0}` is an empty one. */
#pragma once

#include "base/map.h"
#include "recording/recording.h"

struct sample_sum {
    uint64_t weight;
    uint32_t count; /* 0 in a free slot */
    uint32_t stack, thread;
    uint16_t cpu;
    uint8_t event;
    bool is_outside; /* of the ranges of time */
};

struct sample_sums {
    struct sample_detail detail;
    struct samples *rows;
    struct sample_sum *slots;
    size_t slot_count;
    uint64_t added;
};

/* Every stack must be below `stack_count`. */
void sample_sums_add(struct sample_sums *sums, const struct sample_sum *samples, size_t count,
                     size_t stack_count);
/* Turns all sums into rows, and frees the cache. */
void sample_sums_finish(struct sample_sums *sums);
