#include "probes/heap/blocks.h"

#include "probes/heap/stacks.h"

struct heap_blocks *heap_blocks_new(struct heap_blocks *parent, uint64_t time) {
    struct heap_blocks *blocks = memory_new(1, sizeof *blocks);
    blocks->users = 1;
    if (!parent)
        return blocks;
    blocks->regions = range_map_copy(&parent->regions);
    blocks->parent = parent;
    blocks->forked_at = time;
    blocks->older = parent->youngest_child;
    if (blocks->older)
        blocks->older->younger = blocks;
    parent->youngest_child = blocks;
    parent->users++;
    return blocks;
}

static void hand_down(struct heap_blocks *child, const struct live_block *block) {
    struct live_block replaced;
    if (child && block->born < child->forked_at)
        heap_table_add(&child->handed_down, block, &replaced);
}

static void leave_family(struct heap_blocks *blocks) {
    /* Nothing is ever removed from that table, so all its blocks count. */
    vec_for_each (block, &blocks->handed_down.blocks)
        hand_down(blocks->older, block);
    if (blocks->older)
        blocks->older->younger = blocks->younger;
    if (blocks->younger)
        blocks->younger->older = blocks->older;
    else if (blocks->parent)
        blocks->parent->youngest_child = blocks->older;
}

void heap_blocks_release(struct heap_blocks *blocks) {
    while (blocks && !--blocks->users) {
        struct heap_blocks *parent = blocks->parent;
        leave_family(blocks);
        heap_table_free(&blocks->table);
        heap_table_free(&blocks->handed_down);
        range_map_free(&blocks->regions);
        map_free(&blocks->freed_heirlooms);
        free(blocks);
        blocks = parent;
    }
}

bool heap_blocks_add(struct heap_blocks *blocks, const struct live_block *block,
                     struct live_block *replaced) {
    bool replaces = blocks->has_newest && heap_table_add(&blocks->table, &blocks->newest, replaced);
    /* A copy of the whole would stall on reading what the caller has just written in pieces. */
    blocks->newest.start = block->start;
    blocks->newest.size = block->size;
    blocks->newest.born = block->born;
    blocks->newest.weight = block->weight;
    blocks->newest.stack = block->stack;
    blocks->newest.site = block->site;
    blocks->has_newest = true;
    return replaces;
}

bool heap_blocks_remove(struct heap_blocks *blocks, uint64_t start, uint64_t time,
                        struct live_block *removed) {
    if (blocks->has_newest && blocks->newest.start == start) {
        *removed = blocks->newest;
        blocks->has_newest = false;
    } else if (!heap_table_remove(&blocks->table, start, removed)) {
        struct map_entry *freed =
            blocks->parent ? map_insert(&blocks->freed_heirlooms, start, NULL) : NULL;
        if (freed && !freed->value)
            freed->value = time;
        return false;
    }
    hand_down(blocks->youngest_child, removed);
    return true;
}

/* What the process had of its own when it forked `child`; or has now, if that is NULL. */
static const struct live_block *find_own(const struct heap_blocks *blocks,
                                         const struct heap_blocks *child, uint64_t address) {
    struct block_search search = {.address = address,
                                  .before = child ? child->forked_at : UINT64_MAX};
    heap_table_search(&blocks->table, &search);
    if (blocks->has_newest)
        block_search_offer(&search, &blocks->newest);
    for (; child && !search.best; child = child->younger)
        heap_table_search(&child->handed_down, &search);
    return search.best;
}

/* Whether the heir, or an ancestor of it after `owner`, had freed the block in time. */
static bool was_freed(const struct heap_blocks *heir, const struct heap_blocks *owner,
                      const struct live_block *block) {
    for (uint64_t before = UINT64_MAX; heir != owner; heir = heir->parent) {
        const struct map_entry *freed = map_find(&heir->freed_heirlooms, block->start);
        if (freed && freed->value < before)
            return true;
        before = heir->forked_at;
    }
    return false;
}

const struct live_block *heap_blocks_find(const struct heap_blocks *blocks, uint64_t address) {
    const struct heap_blocks *owner = blocks;
    const struct live_block *found = find_own(blocks, NULL, address);
    for (; !found && owner->parent; owner = owner->parent)
        found = find_own(owner->parent, owner, address);
    struct block_search search = {.address = address, .before = UINT64_MAX};
    if (found && !was_freed(blocks, owner, found))
        search.best = found;
    const struct live_region *region = range_map_find(&blocks->regions, address);
    if (region)
        block_search_offer(&search, &region->block);
    return search.best;
}

struct region_carry {
    struct stack_carry *stacks;
    uint64_t part;
};

static void carry_region(void *context, void *item) {
    const struct region_carry *carry = context;
    struct live_region *region = item;
    if (region->part != carry->part)
        stack_carry(carry->stacks, &region->block.stack);
    region->part = carry->part;
}

void heap_blocks_carry(struct heap_blocks *blocks, uint64_t part, struct stack_carry *carry) {
    struct region_carry regions = {.stacks = carry, .part = part};
    range_map_visit(&blocks->regions, &(struct range_visitor){carry_region, &regions});
    for (; blocks && blocks->part != part; blocks = blocks->parent) {
        blocks->part = part;
        stack_carry(carry, &blocks->newest.stack);
        vec_for_each (block, &blocks->table.blocks)
            stack_carry(carry, &block->stack);
        vec_for_each (block, &blocks->handed_down.blocks)
            stack_carry(carry, &block->stack);
    }
}
