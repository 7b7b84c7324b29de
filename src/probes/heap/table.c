/* Blocks come and go far more often than they are looked up, so they are hashed, not sorted.
 * Each level is for blocks of 1 to 16 of its cells, and files them under the cell that they start
 * in. No two can start in one cell, and a look-up need go only 16 cells back. */
#include "probes/heap/table.h"

enum {
    FIRST_CELL_BITS = 3,
    LEVEL_BITS = 4,
    CELLS_BACK = 1 << LEVEL_BITS,
    COMMON_LEVELS = 3, /* blocks of up to 32 KB */
};

static unsigned cell_bits(unsigned level) {
    return FIRST_CELL_BITS + level * LEVEL_BITS;
}

static uint64_t cell_key(unsigned level, uint64_t cell) {
    return cell << LEVEL_BITS | level;
}

static unsigned level_of(uint64_t size) {
    unsigned level = 0;
    while (level < HEAP_LEVELS - 1 && size > UINT64_C(1) << cell_bits(level + 1))
        level++;
    return level;
}

bool heap_table_add(struct heap_table *table, const struct live_block *block,
                    struct live_block *replaced) {
    unsigned level = level_of(block->size);
    bool is_new;
    struct map_entry *entry =
        map_insert(&table->by_cell, cell_key(level, block->start >> cell_bits(level)), &is_new);
    if (!is_new) {
        *replaced = table->blocks.items[entry->value];
    } else if (table->unused.len) {
        entry->value = table->unused.items[--table->unused.len];
    } else {
        entry->value = table->blocks.len;
        vec_push(&table->blocks, *block);
    }
    table->blocks.items[entry->value] = *block;
    table->counts[level] += is_new;
    return !is_new;
}

bool heap_table_remove(struct heap_table *table, uint64_t start, struct live_block *removed) {
    for (unsigned level = 0; level < HEAP_LEVELS; level++) {
        uint64_t key = cell_key(level, start >> cell_bits(level));
        const struct map_entry *entry =
            table->counts[level] ? map_find(&table->by_cell, key) : NULL;
        if (!entry || table->blocks.items[entry->value].start != start)
            continue;
        *removed = table->blocks.items[entry->value];
        vec_push(&table->unused, (uint32_t)entry->value);
        map_remove(&table->by_cell, key);
        table->counts[level]--;
        return true;
    }
    return false;
}

void heap_table_expect_block(const struct heap_table *table, uint64_t start, uint64_t size) {
    unsigned level = level_of(size);
    map_prefetch(&table->by_cell, cell_key(level, start >> cell_bits(level)));
}

void heap_table_expect_removal(const struct heap_table *table, uint64_t start) {
    for (unsigned level = 0; level < COMMON_LEVELS; level++)
        map_prefetch(&table->by_cell, cell_key(level, start >> cell_bits(level)));
}

void heap_table_search(const struct heap_table *table, struct block_search *search) {
    for (unsigned level = 0; level < HEAP_LEVELS; level++) {
        uint64_t cell = search->address >> cell_bits(level);
        for (uint64_t back = 0; table->counts[level] && back <= CELLS_BACK && back <= cell;
             back++) {
            const struct map_entry *entry = map_find(&table->by_cell, cell_key(level, cell - back));
            if (!entry || table->blocks.items[entry->value].start > search->address)
                continue;
            block_search_offer(search, &table->blocks.items[entry->value]);
            break;
        }
    }
}

void heap_table_free(struct heap_table *table) {
    map_free(&table->by_cell);
    vec_free(&table->blocks);
    vec_free(&table->unused);
    *table = (struct heap_table){0};
}
