#include "unwind/address_space.h"

void address_space_map(struct address_space *space, struct mapping mapping) {
    if (mapping.start >= mapping.end)
        return;
    __auto_type all = &space->mappings;
    size_t first = vec_upper_bound(all, end, mapping.start);
    size_t last = vec_upper_bound(all, start, mapping.end - 1);

    /* Mappings first..last-1 overlap the new one. What sticks out at either side stays. */
    struct mapping pieces[3];
    size_t count = 0;
    if (first < last && all->items[first].start < mapping.start) {
        pieces[count] = all->items[first];
        pieces[count++].end = mapping.start;
    }
    pieces[count++] = mapping;
    if (first < last && all->items[last - 1].end > mapping.end) {
        struct mapping rest = all->items[last - 1];
        rest.offset += mapping.end - rest.start;
        rest.start = mapping.end;
        pieces[count++] = rest;
    }

    vec_reserve(all, count);
    memmove(all->items + first + count, all->items + last, (all->len - last) * sizeof *pieces);
    memcpy(all->items + first, pieces, count * sizeof *pieces);
    all->len = all->len - (last - first) + count;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address) {
    size_t after = vec_upper_bound(&space->mappings, start, address);
    if (after == 0 || address >= space->mappings.items[after - 1].end)
        return NULL;
    return &space->mappings.items[after - 1];
}

void address_space_free(struct address_space *space) {
    vec_free(&space->mappings);
}
