#include "base/interner.h"

static bool is_text(const char *known, const char *text, size_t length) {
    return strncmp(known, text, length) == 0 && known[length] == '\0';
}

uint32_t intern_n(struct interner *interner, const char *text, size_t length) {
    bool added;
    struct map_entry *entry =
        map_insert_hashed(&interner->numbers, hash_bytes(text, length, 0), &added, number,
                          is_text(interned(interner, number), text, length));
    if (added) {
        entry->value = interner->strings.len;
        vec_push(&interner->strings, arena_copy(&interner->arena, text, length));
    }
    return (uint32_t)entry->value;
}

uint32_t intern(struct interner *interner, const char *text) {
    return intern_n(interner, text, strlen(text));
}

bool interner_find(const struct interner *interner, const char *text, uint32_t *number) {
    const struct map_entry *entry;
    for (uint64_t key = hash_bytes(text, strlen(text), 0) >> 1;
         (entry = map_find(&interner->numbers, key)); key++) {
        if (strcmp(interned(interner, (uint32_t)entry->value), text) == 0) {
            *number = (uint32_t)entry->value;
            return true;
        }
    }
    return false;
}

void interner_free(struct interner *interner) {
    vec_free(&interner->strings);
    map_free(&interner->numbers);
    arena_free(&interner->arena);
}
