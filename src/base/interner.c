#include "base/interner.h"

uint32_t intern_n(struct interner *interner, const char *text, size_t length) {
    /* Strings whose hashes collide take the following keys. */
    for (uint64_t key = hash_bytes(text, length, 0) >> 1;; key++) {
        bool added;
        struct map_entry *entry = map_insert(&interner->numbers, key, &added);
        if (added) {
            entry->value = interner->strings.len;
            vec_push(&interner->strings, arena_copy(&interner->arena, text, length));
            return (uint32_t)entry->value;
        }
        const char *known = interned(interner, (uint32_t)entry->value);
        if (strncmp(known, text, length) == 0 && known[length] == '\0')
            return (uint32_t)entry->value;
    }
}

uint32_t intern(struct interner *interner, const char *text) {
    return intern_n(interner, text, strlen(text));
}

void interner_free(struct interner *interner) {
    vec_free(&interner->strings);
    map_free(&interner->numbers);
    arena_free(&interner->arena);
}
