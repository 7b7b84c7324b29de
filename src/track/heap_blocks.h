/* Which heap block held an address at some time, from what the preloaded library reports. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct heap_block {
    uint64_t start, size; /* the size that was asked for */
    uint64_t born;        /* tells apart the blocks that had one address */
    uint32_t stack;       /* that allocated it: an id of the recording being written */
};

enum heap_answer {
    HEAP_NOT_FOLLOWED, /* the process reports nothing: attached to, or static */
    HEAP_NO_BLOCK,     /* no block that is known held it, or that cannot be told for sure */
    HEAP_IN_BLOCK,
};

struct tracker;

/* Call it while the tracker takes the sample of that `time`, which is on the clock of the perf
 * records. Calls come nearly in time order. Writes the block's stack, if that is still to do. */
enum heap_answer tracker_heap_block(struct tracker *tracker, uint32_t pid, uint64_t address,
                                    uint64_t time, struct heap_block *block);
