/* Blocks by address. `{0}` is an empty table. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

enum {
    HEAP_LEVELS = 12
};

struct live_block {
    uint64_t start, size, born;
    uint64_t weight; /* the bytes that it stands for, if it was sampled from among others; or 0 */
    uint32_t stack;  /* in the recording */
    uint32_t site;
};

struct heap_table {
    struct map by_cell;
    VEC(struct live_block) blocks;
    u32_vec unused; /* of `blocks` */
    size_t counts[HEAP_LEVELS];
};

/* True if it takes the place of a block whose end was not seen, which goes into `replaced`. */
bool heap_table_add(struct heap_table *table, const struct live_block *block,
                    struct live_block *replaced);
bool heap_table_remove(struct heap_table *table, uint64_t start, struct live_block *removed);
/* These only start to fetch memory. */
void heap_table_expect_block(const struct heap_table *table, uint64_t start, uint64_t size);
void heap_table_expect_removal(const struct heap_table *table, uint64_t start);

/* For the newest block from before a time that holds an address. */
struct block_search {
    uint64_t address, before;
    const struct live_block *best; /* so far, or NULL */
};

static inline void block_search_offer(struct block_search *search, const struct live_block *block) {
    if (search->address - block->start < block->size && block->born < search->before &&
        (!search->best || block->born > search->best->born))
        search->best = block;
}

void heap_table_search(const struct heap_table *table, struct block_search *search);
void heap_table_free(struct heap_table *table);
