#include "symbols/dwarf/range_index.h"

enum {
    /* Ranges hardly ever nest, so only so many before an address are tried. */
    LOOK_BACK = 16,
    RANGE_LIMIT = 1 << 24,
};

void range_index_add(range_index *index, const code_range_vec *ranges, uint64_t owner) {
    for (size_t i = 0; i < ranges->len && index->len < RANGE_LIMIT; i++)
        vec_push(index, (struct owned_range){ranges->items[i].start, ranges->items[i].end, owner});
}

/* Of equal ranges, the first owner comes last, so that it is the one found. */
static int compare_ranges(const void *a, const void *b) {
    const struct owned_range *first = a, *second = b;
    int order = COMPARE(first->start, second->start);
    return order ? order : COMPARE(second->owner, first->owner);
}

void range_index_sort(range_index *index) {
    vec_sort(index, compare_ranges);
}

const struct owned_range *range_index_find(const range_index *index, uint64_t address) {
    size_t after = vec_upper_bound(index, start, address);
    for (size_t back = 1; back <= LOOK_BACK && back <= after; back++)
        if (address < index->items[after - back].end)
            return &index->items[after - back];
    return NULL;
}
