/* The live blocks and mappings of one process, and those that it inherited.
 *
 * A child copies nothing. It looks in its parent's table, for blocks from before the fork. When the
 * parent frees such a block, it hands it down to its youngest child, where the older ones look too.
 */
#pragma once

#include "base/range_map.h"
#include "probes/heap/table.h"

/* A mapping, or what munmap left of it. */
struct live_region {
    uint64_t start, end;
    struct live_block block;
    uint64_t part; /* the last into which its stack was carried */
    bool is_counted;
};

struct heap_blocks {
    struct heap_table table;
    /* Many a block is freed before the next is allocated, and so need never enter the table. */
    struct live_block newest;
    bool has_newest;
    struct range_map regions; /* of struct live_region; shared with relatives until changed */

    size_t users;  /* the process and its children */
    uint64_t part; /* the last into which its stacks were carried */
    struct heap_blocks *parent, *youngest_child, *older, *younger;
    uint64_t forked_at;
    struct heap_table handed_down;
    struct map freed_heirlooms; /* the times, by address, at which it freed inherited blocks */
};

/* `parent` is NULL if nothing is inherited. */
struct heap_blocks *heap_blocks_new(struct heap_blocks *parent, uint64_t time);
void heap_blocks_release(struct heap_blocks *blocks);

/* As heap_table_add and heap_table_remove do, for the process's own blocks. */
bool heap_blocks_add(struct heap_blocks *blocks, const struct live_block *block,
                     struct live_block *replaced);
bool heap_blocks_remove(struct heap_blocks *blocks, uint64_t start, uint64_t time,
                        struct live_block *removed);
/* The newest block that holds the address, or NULL. */
const struct live_block *heap_blocks_find(const struct heap_blocks *blocks, uint64_t address);

struct stack_carry;
/* Renumbers the stacks of all that it can find, unless that was done for this part. */
void heap_blocks_carry(struct heap_blocks *blocks, uint64_t part, struct stack_carry *carry);
