/* Reads small things that lie close together in a runtime's process. A system call costs about as
 * much for a block as for a word, so whole blocks are read, and kept until the next refresh. */
#pragma once

#include "track/runtimes/runtime.h"

enum {
    CACHED_BLOCK_SIZE = 512
};

/* Start with zeros. */
struct block_cache {
    struct cached_block *blocks;
    uint64_t refreshes;
};

/* Like runtime_read, but the bytes may be from any time since the last refresh. */
bool block_cache_read(struct block_cache *cache, const struct runtime *runtime, uint64_t address,
                      void *bytes, size_t size);
void block_cache_free(struct block_cache *cache);

static inline void block_cache_refresh(struct block_cache *cache) {
    cache->refreshes++;
}
