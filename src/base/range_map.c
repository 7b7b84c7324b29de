/* A treap whose nodes count their references, and are copied before a shared one is changed. */
#include "base/range_map.h"

#include "base/map.h"
#include "base/memory.h"

#include <string.h>

struct range_node {
    struct range_node *left, *right;
    uint32_t references, priority;
    struct range range; /* the rest of the item follows */
};

static size_t node_size(const struct range_map *map) {
    return offsetof(struct range_node, range) + map->item_size;
}

static struct range_node *hold(struct range_node *node) {
    if (node)
        node->references++;
    return node;
}

static void release(struct range_node *node) {
    if (!node || --node->references)
        return;
    release(node->left);
    release(node->right);
    free(node);
}

/* The priority comes from our own addresses, so no choice of ranges makes the tree deep. */
static struct range_node *new_node(struct range_map *map, const void *item) {
    struct range_node *node = memory_new(1, node_size(map));
    memcpy((char *)node + offsetof(struct range_node, range), item, map->item_size);
    node->references = 1;
    node->priority = (uint32_t)hash_u64((uintptr_t)node ^ hash_u64(node->range.start));
    map->len++;
    return node;
}

static struct range_node *unshared(const struct range_map *map, struct range_node *node) {
    if (node->references == 1)
        return node;
    node->references--;
    struct range_node *copy = memory_copy(node, node_size(map));
    copy->references = 1;
    hold(copy->left);
    hold(copy->right);
    return copy;
}

/* Every range of `low` lies before those of `high`. */
static struct range_node *merge(const struct range_map *map, struct range_node *low,
                                struct range_node *high) {
    if (!low || !high)
        return low ?: high;
    if (low->priority > high->priority) {
        low = unshared(map, low);
        low->right = merge(map, low->right, high);
        return low;
    }
    high = unshared(map, high);
    high->left = merge(map, low, high->left);
    return high;
}

struct halves {
    struct range_node *low, *high;
    struct range_node *rest; /* the upper part of an item that had to be cut, or NULL */
};

static struct halves split_nodes(struct range_map *map, struct range_node *node, uint64_t address) {
    if (!node)
        return (struct halves){0};
    node = unshared(map, node);
    bool is_low = node->range.start < address;
    struct halves halves = split_nodes(map, is_low ? node->right : node->left, address);
    if (!is_low) {
        node->left = halves.high;
        halves.high = node;
        return halves;
    }
    node->right = halves.low;
    halves.low = node;
    if (node->range.end > address) {
        halves.rest = new_node(map, &node->range);
        node->range.end = halves.rest->range.start = address;
    }
    return halves;
}

static struct halves split(struct range_map *map, struct range_node *node, uint64_t address) {
    struct halves halves = split_nodes(map, node, address);
    return (struct halves){.low = halves.low, .high = merge(map, halves.rest, halves.high)};
}

/* Returns how many there are. */
static size_t visit_nodes(struct range_node *node, const struct range_visitor *visitor) {
    if (!node)
        return 0;
    size_t before = visit_nodes(node->left, visitor);
    if (visitor)
        visitor->visit(visitor->context, &node->range);
    return before + 1 + visit_nodes(node->right, visitor);
}

static void replace(struct range_map *map, struct range range, struct range_node *node,
                    const struct range_visitor *removed) {
    struct halves at_start = split(map, map->root, range.start);
    struct halves at_end = split(map, at_start.high, range.end);
    map->root = merge(map, merge(map, at_start.low, node), at_end.high);
    map->len -= visit_nodes(at_end.low, removed);
    release(at_end.low);
}

const void *range_map_find(const struct range_map *map, uint64_t address) {
    const struct range_node *node = map->root;
    while (node && (address < node->range.start || address >= node->range.end))
        node = address < node->range.start ? node->left : node->right;
    return node ? &node->range : NULL;
}

void range_map_put(struct range_map *map, const void *item, size_t size) {
    struct range range;
    memcpy(&range, item, sizeof range);
    map->item_size = size;
    if (range.start < range.end)
        replace(map, range, new_node(map, item), NULL);
}

void range_map_remove(struct range_map *map, struct range range,
                      const struct range_visitor *removed) {
    if (range.start < range.end)
        replace(map, range, NULL, removed);
}

void range_map_visit(const struct range_map *map, const struct range_visitor *visitor) {
    visit_nodes(map->root, visitor);
}

struct range_map range_map_copy(const struct range_map *map) {
    hold(map->root);
    return *map;
}

void range_map_free(struct range_map *map) {
    release(map->root);
    *map = (struct range_map){0};
}
