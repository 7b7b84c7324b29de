/* A typed hash table for keys that do not fit the 64 bits of a map. Keys are copied and compared
 * whole, so two never share a value. `{0}` is an empty one, and values never move.
 *
 * A key is one or more spans of bytes:
 *
 *     DICT(struct site) sites = {0};
 *     dict_insert(&sites, NULL, KEY_NUMBERS(module, line), key_text(path))->samples++;
 */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "base/memory.h"

struct dict {
    size_t len;
    struct map chains; /* from a hash to the entries that have it */
};

/* To pass one around, name it: `typedef DICT(struct site) site_dict;`. */
#define DICT(type)                                                                                 \
    union {                                                                                        \
        struct dict untyped;                                                                       \
        size_t len;                                                                                \
        type *value_type_;                                                                         \
    }

/* For `size` bytes without padding between fields, whose content is arbitrary. */
static inline struct span key_bytes(const void *bytes, size_t size) {
    return (struct span){bytes, size};
}

static inline struct span key_text(const char *text) {
    return key_bytes(text, strlen(text));
}

#define KEY_NUMBERS(...) key_bytes((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

#define KEY_PARTS_(...)                                                                            \
    (struct span[]){__VA_ARGS__}, sizeof((struct span[]){__VA_ARGS__}) / sizeof(struct span)

void *dict_find_(const struct dict *dict, const struct span *parts, size_t count);
__attribute__((returns_nonnull)) void *dict_insert_(struct dict *dict, size_t value_size,
                                                    bool *added, const struct span *parts,
                                                    size_t count);

/* A pointer to the key's value, or NULL. */
#define dict_find(dict, ...)                                                                       \
    ((__typeof__((dict)->value_type_))dict_find_(&(dict)->untyped, KEY_PARTS_(__VA_ARGS__)))

/* A pointer to the key's value, which starts as zero. `added` may be NULL. */
#define dict_insert(dict, added, ...)                                                              \
    ((__typeof__((dict)->value_type_))dict_insert_(&(dict)->untyped, sizeof *(dict)->value_type_,  \
                                                   added, KEY_PARTS_(__VA_ARGS__)))

/* These take any DICT, and pointers that it gave. */
void dict_remove(void *dict, void *value);
/* The value after `value` (NULL for the first) in no particular order, or NULL. */
void *dict_next(const void *dict, const void *value);
void dict_free(void *dict);
