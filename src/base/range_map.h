/* Items that cover ranges of addresses and never overlap. Each operation takes logarithmic time,
 * and a copy shares all that neither side changes, as the mappings of a forked process do.
 *
 * An item is any structure that begins like `struct range`. One that is cut keeps all its other
 * fields. `{0}` is an empty map. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
};

struct range_map {
    struct range_node *root;
    size_t len, item_size;
};

struct range_visitor {
    void (*visit)(void *context, void *item);
    void *context;
};

/* The item that covers the address, or NULL. It is valid until the map changes. */
const void *range_map_find(const struct range_map *map, uint64_t address);
/* Replaces whatever was in its range. All items of a map have one size. */
void range_map_put(struct range_map *map, const void *item, size_t size);
/* Shows `removed`, unless that is NULL, the parts that were in the range. */
void range_map_remove(struct range_map *map, struct range range,
                      const struct range_visitor *removed);
/* In order. A change to an item shows in the copies that share it. */
void range_map_visit(const struct range_map *map, const struct range_visitor *visitor);
struct range_map range_map_copy(const struct range_map *map);
void range_map_free(struct range_map *map);
