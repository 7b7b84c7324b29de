/* Chooses blocks by bytes, and remembers which were chosen until they are freed.
 *
 * The bytes that a thread allocates are cut into stretches, and one byte of each is picked at
 * random. A block stands for the stretches whose byte it has, so each sum of weights has the true
 * sum as its mean, whatever rhythm the program has. A block as long as a stretch stands for itself.
 *
 * Stretches start short and grow with each sample, in step with all that has been allocated. So a
 * small program gets about as many samples as a large one. */
#pragma once

#include "probes/heap/channel.h"

/* `{0}` stands before a stretch. */
struct byte_sampler {
    /* A smaller block only takes its size from this, and needs nothing else. It counts to the
     * picked byte, and from there to the end of the stretch. */
    size_t bytes_left;
    uint64_t after_pick; /* bytes from the picked one to the end, or 0 once it is passed */
    uint64_t interval;   /* the length of the stretch */
    uint64_t random;     /* seed it anew in each thread */
};

/* Whether the block is chosen, and then what it stands for; see heap_amount. */
bool sampler_takes(struct byte_sampler *sampler, struct heap_channel *channel, size_t size,
                   uint64_t *weight);
/* Lets so many bytes pass unseen. */
static inline void sampler_skip(struct byte_sampler *sampler, size_t bytes) {
    *sampler = (struct byte_sampler){.bytes_left = bytes, .random = sampler->random};
}

enum {
    MARK_COUNTS = 1 << 20,
    MARK_SLOTS = 1 << 16,
};

/* `{0}` has no block marked. */
struct marks {
    uint8_t counts[MARK_COUNTS]; /* of marked blocks, by mark_index */
    uintptr_t slots[MARK_SLOTS];
    bool has_overflowed; /* some blocks are in `counts` alone, and stay there */
};

/* Neighbours share a cache line of the counts, as they do of the heap. */
static inline size_t mark_index(const void *block, size_t mask) {
    return (uintptr_t)block >> 5 & mask;
}

/* Starts to fetch the memory that marking the block will need. */
void marks_expect(struct marks *marks, const void *block);
void marks_add(struct marks *marks, const void *block);
/* False if the block is sure not to have been marked. */
bool marks_remove(struct marks *marks, const void *block);
