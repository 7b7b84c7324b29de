#include "track/runtimes/block_cache.h"

enum {
    BLOCK_COUNT = 256
};

struct cached_block {
    uint64_t address, refreshes; /* the address is 0 if it has never been used */
    bool is_read;
    uint8_t bytes[CACHED_BLOCK_SIZE];
};

/* NULL where nothing is mapped. */
static const uint8_t *block_at(struct block_cache *cache, const struct runtime *runtime,
                               uint64_t address) {
    if (!address)
        return NULL;
    cache->blocks = cache->blocks ?: memory_new(BLOCK_COUNT, sizeof *cache->blocks);
    struct cached_block *block = &cache->blocks[hash_u64(address) % BLOCK_COUNT];
    if (block->address != address || block->refreshes != cache->refreshes) {
        block->address = address;
        block->refreshes = cache->refreshes;
        block->is_read = runtime_read(runtime, address, block->bytes, CACHED_BLOCK_SIZE);
    }
    return block->is_read ? block->bytes : NULL;
}

bool block_cache_read(struct block_cache *cache, const struct runtime *runtime, uint64_t address,
                      void *bytes, size_t size) {
    for (size_t done = 0, part; done < size; done += part) {
        size_t within = (size_t)((address + done) % CACHED_BLOCK_SIZE);
        const uint8_t *block = block_at(cache, runtime, address + done - within);
        if (!block)
            return false;
        part = size - done < CACHED_BLOCK_SIZE - within ? size - done : CACHED_BLOCK_SIZE - within;
        memcpy((uint8_t *)bytes + done, block + within, part);
    }
    return true;
}

void block_cache_free(struct block_cache *cache) {
    free(TAKE(cache->blocks));
}
