#include "unwind/rule_cache.h"

enum {
    FIRST_SET_BITS = 7,
    LAST_SET_BITS = 15, /* 131,072 sites in 2 MB */
};

static void allocate_sets(struct rule_cache *cache, unsigned bits) {
    cache->sets = memory_new_table((size_t)1 << bits, sizeof *cache->sets);
    memset(cache->sets, 0, sizeof *cache->sets << bits);
    cache->set_bits = bits;
}

struct rule_cache *rule_cache_new(void) {
    struct rule_cache *cache = memory_new(1, sizeof *cache);
    allocate_sets(cache, FIRST_SET_BITS);
    return cache;
}

void rule_cache_free(struct rule_cache *cache) {
    if (!cache)
        return;
    free(cache->sets);
    vec_free(&cache->rules);
    dict_free(&cache->rule_numbers);
    free(cache);
}

/* Takes a free way, so that old sites, which tend to be the hot ones, are found first. */
static struct cached_site *insert(struct rule_cache *cache, struct cached_site site) {
    struct cached_site *ways = rule_cache_set(cache, site.key)->ways;
    size_t way = 0;
    while (way < CACHE_WAYS && ways[way].variant)
        way++;
    if (way == CACHE_WAYS)
        way = cache->added % CACHE_WAYS;
    ways[way] = site;
    return &ways[way];
}

static void grow(struct rule_cache *cache) {
    AUTO_FREE struct cache_set *old = cache->sets;
    size_t old_count = (size_t)1 << cache->set_bits;
    allocate_sets(cache, cache->set_bits + 2);
    for (size_t set = 0; set < old_count; set++)
        for (size_t way = 0; way < CACHE_WAYS && old[set].ways[way].variant; way++)
            insert(cache, old[set].ways[way]);
}

static uint16_t intern_rule(struct rule_cache *cache, const struct rule *rule) {
    struct span key = key_bytes(rule, sizeof *rule);
    const uint16_t *known = dict_find(&cache->rule_numbers, key);
    if (known)
        return *known;
    if (rule_cache_is_full(cache)) {
        memset(cache->sets, 0, sizeof *cache->sets << cache->set_bits);
        dict_free(&cache->rule_numbers);
        cache->rules.len = 0;
    }
    vec_push(&cache->rules, *rule);
    return *dict_insert(&cache->rule_numbers, NULL, key) = (uint16_t)(cache->rules.len - 1);
}

const struct cached_site *rule_cache_add(struct rule_cache *cache, uint64_t key, uint8_t variant,
                                         const struct site *site) {
    if (++cache->added > (size_t)2 << cache->set_bits && cache->set_bits < LAST_SET_BITS)
        grow(cache);
    uint16_t rule = intern_rule(cache, &site->rule);
    return insert(
        cache, (struct cached_site){key, site->into_function, rule, variant, (uint8_t)site->kind});
}
