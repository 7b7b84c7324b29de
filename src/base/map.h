/* A hash table from 64-bit keys to 64-bit values or pointers. `{0}` is an empty one. A hash is no
 * key, since two things may share it: for longer keys there is base/dict.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The one key that cannot be stored. Looking it up finds nothing. */
#define MAP_NO_KEY UINT64_MAX

struct map_entry {
    uint64_t key;
    union {
        uint64_t value;
        void *pointer;
    };
};

struct map {
    struct map_entry *slots;
    size_t len, cap;
};

static inline uint64_t hash_u64(uint64_t value) {
    value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15U;
    value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9U;
    return value ^ (value >> 32);
}

static inline uint64_t map_pair(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

/* Not for security, but stable across versions and machines. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);
/* The same in pieces. Each but the last, which goes to hash_end, is a multiple of 8 bytes. */
uint64_t hash_begin(size_t total_size, uint64_t seed);
uint64_t hash_words(uint64_t hash, const void *bytes, size_t size);
uint64_t hash_end(uint64_t hash, const void *bytes, size_t size);

/* An entry is valid until the next insertion or removal. */
struct map_entry *map_find(const struct map *map, uint64_t key);
/* Finds the entry, or adds one whose value is zero. `added` may be NULL. */
__attribute__((returns_nonnull)) struct map_entry *map_insert(struct map *map, uint64_t key,
                                                              bool *added);
void map_remove(struct map *map, uint64_t key);
/* The entry after `entry` (NULL for the first) in no particular order, or NULL. */
struct map_entry *map_next(const struct map *map, const struct map_entry *entry);
void map_free(struct map *map);

/* For a map from hashes to the indexes of a long array, whose items need then not be copied as
 * keys. Finds the entry for which `is_wanted`, an expression of its value `index`, holds, or else
 * adds one for the caller to set. Such a map must have no removals. */
#define map_insert_hashed(map, hash, added, index, is_wanted)                                      \
    ({                                                                                             \
        struct map_entry *entry_;                                                                  \
        for (uint64_t key_ = (hash) >> 1;; key_++) {                                               \
            entry_ = map_insert(map, key_, added);                                                 \
            uint32_t index = (uint32_t)entry_->value;                                              \
            if (*(added) || (is_wanted))                                                           \
                break;                                                                             \
        }                                                                                          \
        entry_;                                                                                    \
    })

/* Starts to fetch the memory that a look-up of `key` will need. Without the empty statement, gcc
 * finds that the function has no effect, and drops its calls. */
static inline void map_prefetch(const struct map *map, uint64_t key) {
    if (map->cap)
        __builtin_prefetch(&map->slots[(size_t)hash_u64(key) & (map->cap - 1)]);
    __asm__ volatile("");
}

static inline void *map_pointer(const struct map *map, uint64_t key) {
    const struct map_entry *entry = map_find(map, key);
    return entry ? entry->pointer : NULL;
}
