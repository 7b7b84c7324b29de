/* The live blocks of one process, by address. `{0}` is an empty table. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

enum {
    HEAP_LEVELS = 12,
    HEAP_SIZE_BITS = 48, /* no block is larger */
};

struct live_block {
    uint64_t start, size, born;
    uint32_t stack; /* in the recording */
    uint32_t site;
};

/* A mapping, or what munmap left of it. */
struct live_region {
    uint64_t start, end;
    struct live_block block;
    bool is_counted;
};
typedef VEC(struct live_region) live_region_vec;

struct heap_table {
    struct map by_cell;
    VEC(struct live_block) blocks;
    u32_vec unused; /* of `blocks` */
    size_t counts[HEAP_LEVELS];
    live_region_vec regions; /* sorted, and never overlapping */
};

/* True if it takes the place of a block whose end was not seen, which goes into `replaced`. */
bool heap_table_add(struct heap_table *table, const struct live_block *block,
                    struct live_block *replaced);
bool heap_table_remove(struct heap_table *table, uint64_t start, struct live_block *removed);
/* These only start to fetch memory. */
void heap_table_expect_block(const struct heap_table *table, uint64_t start, uint64_t size);
void heap_table_expect_removal(const struct heap_table *table, uint64_t start);
/* Nothing may be mapped there yet. */
void heap_table_map(struct heap_table *table, const struct live_region *region);
/* Replaces `removed` with the parts of regions that were in the range. */
void heap_table_unmap(struct heap_table *table, uint64_t start, uint64_t end,
                      live_region_vec *removed);
/* The newest block that holds the address, or NULL. */
const struct live_block *heap_table_find(const struct heap_table *table, uint64_t address);

struct heap_table heap_table_copy(const struct heap_table *table);
void heap_table_free(struct heap_table *table);
