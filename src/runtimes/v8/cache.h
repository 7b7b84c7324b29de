/* The code of one process, as it was at the time of a sample.
 *
 * The process is read some milliseconds after the sample. Only a collection of the old generation
 * frees or moves code and what describes it, and such a collection shows in the samples. So what
 * was read stays good until one is seen, or could have been missed; then its trail is checked. Code
 * that is read for the first time could have replaced that of the sample, so in doubt the closure
 * in the sampled frame must bear it out. */
#pragma once

#include "runtimes/v8/code.h"

/* `{.heap = ...}` is empty. Times are on the clock of clock_now. */
struct v8_cache {
    struct v8_heap heap;
    struct v8_sources sources;
    struct map bytecodes; /* by object */
    VEC(struct v8_listed_code {
        uint64_t start;
        struct v8_code *code;
    }) codes;            /* sorted, and never overlapping */
    struct map failures; /* by address: when no code was found there */
    size_t bytes;

    uint64_t time, previous_time; /* of the sample at hand, and of the one before */
    uint64_t last_collection;     /* the last sample in one */
    uint64_t last_doubt;          /* in any part of one, or after a stretch without samples */
    uint64_t last_dense;          /* the last sample that closely followed another */
    uint64_t last_compaction;
    uint64_t seen_since_compaction; /* the time since then that samples cover */
    uint64_t shortest_interval;     /* between two; it grows back when they become rarer */
    uint32_t compacting_thread;     /* or 0 */
};

/* Before a sample is walked. Frees what earlier calls returned. */
void v8_cache_begin(struct v8_cache *cache, uint64_t sample_time);
/* After it, with what v8_landmarks_mark returned. */
void v8_cache_end(struct v8_cache *cache, uint32_t tid, unsigned landmarks);

/* NULL where they cannot be sure. The result is valid until the next call. */
struct v8_code *v8_cache_bytecode(struct v8_cache *cache, uint64_t bytecode,
                                  const struct v8_clues *clues);
struct v8_code *v8_cache_code(struct v8_cache *cache, uint64_t address, uint64_t lowest,
                              const struct v8_clues *clues);

void v8_cache_clear(struct v8_cache *cache);
