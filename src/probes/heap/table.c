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

/* Replaces the regions from `first` up to `end` with `count` others. */
static void splice(live_region_vec *regions, size_t first, size_t end,
                   const struct live_region *others, size_t count) {
    vec_reserve(regions, count);
    memmove(regions->items + first + count, regions->items + end,
            (regions->len - end) * sizeof *others);
    memcpy(regions->items + first, others, count * sizeof *others);
    regions->len = regions->len + count - (end - first);
}

void heap_table_map(struct heap_table *table, const struct live_region *region) {
    size_t at = vec_upper_bound(&table->regions, start, region->start);
    splice(&table->regions, at, at, region, 1);
}

void heap_table_unmap(struct heap_table *table, uint64_t start, uint64_t end,
                      live_region_vec *removed) {
    live_region_vec *regions = &table->regions;
    size_t first = vec_upper_bound(regions, end, start), after = first, count = 0;
    struct live_region rests[2];
    removed->len = 0;
    for (; start < end && after < regions->len && regions->items[after].start < end; after++) {
        struct live_region part = regions->items[after];
        if (part.start < start) {
            rests[count] = part;
            rests[count++].end = part.start = start;
        }
        if (part.end > end) {
            rests[count] = part;
            rests[count++].start = part.end = end;
        }
        vec_push(removed, part);
    }
    if (after > first)
        splice(regions, first, after, rests, count);
}

static const struct live_block *newer(const struct live_block *best, const struct live_block *block,
                                      uint64_t address) {
    bool holds = address - block->start < block->size;
    return holds && (!best || block->born > best->born) ? block : best;
}

const struct live_block *heap_table_find(const struct heap_table *table, uint64_t address) {
    const struct live_block *best = NULL;
    size_t after = vec_upper_bound(&table->regions, start, address);
    if (after && address < table->regions.items[after - 1].end)
        best = newer(best, &table->regions.items[after - 1].block, address);
    for (unsigned level = 0; level < HEAP_LEVELS; level++) {
        uint64_t cell = address >> cell_bits(level);
        for (uint64_t back = 0; table->counts[level] && back <= CELLS_BACK && back <= cell;
             back++) {
            const struct map_entry *entry = map_find(&table->by_cell, cell_key(level, cell - back));
            if (!entry || table->blocks.items[entry->value].start > address)
                continue;
            best = newer(best, &table->blocks.items[entry->value], address);
            break;
        }
    }
    return best;
}

static void *copy_of(const void *items, size_t size) {
    return size ? memory_copy(items, size) : NULL;
}

#define COPY_ITEMS(vec)                                                                            \
    ((vec)->cap = (vec)->len,                                                                      \
     (vec)->items = copy_of((vec)->items, (vec)->len * sizeof *(vec)->items))

struct heap_table heap_table_copy(const struct heap_table *table) {
    struct heap_table copy = *table;
    copy.by_cell.slots = copy_of(copy.by_cell.slots, copy.by_cell.cap * sizeof(struct map_entry));
    COPY_ITEMS(&copy.blocks);
    COPY_ITEMS(&copy.unused);
    COPY_ITEMS(&copy.regions);
    return copy;
}

void heap_table_free(struct heap_table *table) {
    map_free(&table->by_cell);
    vec_free(&table->blocks);
    vec_free(&table->unused);
    vec_free(&table->regions);
    *table = (struct heap_table){0};
}
