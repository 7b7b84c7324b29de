/* The inside of the rule cache. Many sites share one rule, so a site takes 16 bytes. */
#pragma once

#include "base/dict.h"
#include "unwind/rule.h"

enum {
    CACHE_WAYS = 4,          /* one line of the processor's cache */
    CACHE_RULE_LIMIT = 8192, /* 640 KB */
};

struct cached_site {
    uint64_t key;
    uint32_t into_function;
    uint16_t rule;
    uint8_t variant; /* 0 if the entry is free; see site_variant */
    uint8_t kind;
};

struct cache_set {
    _Alignas(64) struct cached_site ways[CACHE_WAYS];
};

struct rule_cache {
    struct cache_set *sets;
    unsigned set_bits;
    size_t added;
    VEC(struct rule) rules;
    DICT(uint16_t) rule_numbers;
};

/* One address has a site for each way of arriving at it, with and without the tables. */
static inline uint8_t site_variant(enum arrival arrival, bool ignores_tables) {
    return (uint8_t)(arrival | (unsigned)ignores_tables << 7);
}

static inline struct cache_set *rule_cache_set(const struct rule_cache *cache, uint64_t key) {
    return &cache->sets[key * 0x9e3779b97f4a7c15U >> (64 - cache->set_bits)];
}

static inline const struct cached_site *rule_cache_find(const struct rule_cache *cache,
                                                        uint64_t key, uint8_t variant) {
    const struct cached_site *ways = rule_cache_set(cache, key)->ways;
    for (size_t i = 0; i < CACHE_WAYS; i++)
        if (ways[i].key == key && ways[i].variant == variant)
            return &ways[i];
    return NULL;
}

static inline bool rule_cache_is_full(const struct rule_cache *cache) {
    return cache->rules.len == CACHE_RULE_LIMIT;
}

/* May move or drop other sites. Rules keep their numbers unless the cache is full. */
const struct cached_site *rule_cache_add(struct rule_cache *cache, uint64_t key, uint8_t variant,
                                         const struct site *site);
