#include "base/map.h"

#include "base/memory.h"

#include <endian.h>
#include <string.h>

uint64_t hash_begin(size_t total_size, uint64_t seed) {
    return hash_u64(hash_u64(seed) + total_size);
}

uint64_t hash_words(uint64_t hash, const void *bytes, size_t size) {
    uint64_t word;
    for (const uint8_t *at = bytes; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = (hash ^ le64toh(word)) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return hash;
}

uint64_t hash_end(uint64_t hash, const void *bytes, size_t size) {
    uint64_t word = 0;
    size_t rest = size % sizeof word;
    if (rest)
        memcpy(&word, (const uint8_t *)bytes + size - rest, rest);
    return hash_u64(hash_words(hash, bytes, size) ^ le64toh(word));
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed) {
    return hash_end(hash_begin(size, seed), bytes, size);
}

/* The slot that holds `key`, or the empty one where it belongs. */
static struct map_entry *probe(const struct map *map, uint64_t key) {
    size_t mask = map->cap - 1;
    size_t at = (size_t)hash_u64(key) & mask;
    while (map->slots[at].key != key && map->slots[at].key != MAP_NO_KEY)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static void grow(struct map *map) {
    struct map old = *map;
    map->cap = old.cap ? old.cap * 2 : 16;
    map->slots = memory_new_table(map->cap, sizeof *map->slots);
    memset(map->slots, 0xff, map->cap * sizeof *map->slots);
    for (size_t i = 0; i < old.cap; i++)
        if (old.slots[i].key != MAP_NO_KEY)
            *probe(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

struct map_entry *map_find(const struct map *map, uint64_t key) {
    if (!map->cap)
        return NULL;
    struct map_entry *entry = probe(map, key);
    return entry->key == MAP_NO_KEY ? NULL : entry;
}

struct map_entry *map_insert(struct map *map, uint64_t key, bool *added) {
    if (map->len >= map->cap - map->cap / 4)
        grow(map);
    struct map_entry *entry = probe(map, key);
    bool is_new = entry->key == MAP_NO_KEY;
    if (is_new) {
        *entry = (struct map_entry){.key = key, .value = 0};
        map->len++;
    }
    if (added)
        *added = is_new;
    return entry;
}

void map_remove(struct map *map, uint64_t key) {
    struct map_entry *entry = map_find(map, key);
    if (!entry)
        return;
    size_t mask = map->cap - 1;
    size_t hole = (size_t)(entry - map->slots);
    /* Pull back each later entry of the run that would become unreachable behind the hole. */
    for (size_t at = (hole + 1) & mask; map->slots[at].key != MAP_NO_KEY; at = (at + 1) & mask) {
        size_t home = (size_t)hash_u64(map->slots[at].key) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].key = MAP_NO_KEY;
    map->len--;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *entry) {
    for (size_t at = entry ? (size_t)(entry - map->slots) + 1 : 0; at < map->cap; at++)
        if (map->slots[at].key != MAP_NO_KEY)
            return &map->slots[at];
    return NULL;
}

void map_free(struct map *map) {
    free(map->slots);
    *map = (struct map){0};
}
