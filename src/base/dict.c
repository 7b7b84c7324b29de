#include "base/dict.h"

/* One allocation. After the value come the parts of the key, each as its size and its bytes. */
struct entry {
    struct entry *next; /* with the same hash */
    uint64_t hash;
    uint32_t value_size, part_count;
    uint64_t value[];
};

static struct entry *entry_of(const void *value) {
    return (struct entry *)((char *)value - offsetof(struct entry, value));
}

static uint64_t hash_key(const struct span *parts, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = hash_end(hash + parts[i].size, parts[i].data, parts[i].size);
    return hash >> 1; /* never MAP_NO_KEY */
}

static bool has_key(const struct entry *entry, const struct span *parts, size_t count) {
    if (entry->part_count != count)
        return false;
    const char *at = (const char *)entry->value + entry->value_size;
    for (const struct span *part = parts; part < parts + count; part++) {
        if (memcmp(at, &part->size, sizeof part->size) != 0 ||
            (part->size && memcmp(at + sizeof part->size, part->data, part->size) != 0))
            return false;
        at += sizeof part->size + part->size;
    }
    return true;
}

static void *find_in_chain(struct entry *entry, const struct span *parts, size_t count) {
    while (entry && !has_key(entry, parts, count))
        entry = entry->next;
    return entry ? entry->value : NULL;
}

static struct entry *new_entry(size_t value_size, const struct span *parts, size_t count) {
    size_t size = sizeof(struct entry) + value_size;
    for (size_t i = 0; i < count; i++)
        size += sizeof parts[i].size + parts[i].size;
    struct entry *entry = memory_new(1, size);
    entry->value_size = (uint32_t)value_size;
    entry->part_count = (uint32_t)count;
    char *at = (char *)entry->value + value_size;
    for (const struct span *part = parts; part < parts + count; part++) {
        memcpy(at, &part->size, sizeof part->size);
        if (part->size)
            memcpy(at + sizeof part->size, part->data, part->size);
        at += sizeof part->size + part->size;
    }
    return entry;
}

void *dict_find_(const struct dict *dict, const struct span *parts, size_t count) {
    return find_in_chain(map_pointer(&dict->chains, hash_key(parts, count)), parts, count);
}

void *dict_insert_(struct dict *dict, size_t value_size, bool *added, const struct span *parts,
                   size_t count) {
    struct map_entry *chain = map_insert(&dict->chains, hash_key(parts, count), NULL);
    void *known = find_in_chain(chain->pointer, parts, count);
    if (added)
        *added = !known;
    if (known)
        return known;
    struct entry *entry = new_entry(value_size, parts, count);
    entry->hash = chain->key;
    entry->next = chain->pointer;
    chain->pointer = entry;
    dict->len++;
    return entry->value;
}

void dict_remove(void *any_dict, void *value) {
    struct dict *dict = any_dict;
    struct entry *entry = entry_of(value);
    struct map_entry *chain = map_find(&dict->chains, entry->hash);
    struct entry *first = chain->pointer, **link = &first;
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    chain->pointer = first;
    if (!first)
        map_remove(&dict->chains, entry->hash);
    dict->len--;
    free(entry);
}

void *dict_next(const void *any_dict, const void *value) {
    const struct map *chains = &((const struct dict *)any_dict)->chains;
    const struct entry *entry = value ? entry_of(value) : NULL;
    if (entry && entry->next)
        return entry->next->value;
    const struct map_entry *chain = map_next(chains, entry ? map_find(chains, entry->hash) : NULL);
    return chain ? ((struct entry *)chain->pointer)->value : NULL;
}

void dict_free(void *any_dict) {
    struct dict *dict = any_dict;
    for (struct map_entry *chain = NULL; (chain = map_next(&dict->chains, chain));)
        for (struct entry *entry = chain->pointer, *next; entry; entry = next) {
            next = entry->next;
            free(entry);
        }
    map_free(&dict->chains);
    dict->len = 0;
}
