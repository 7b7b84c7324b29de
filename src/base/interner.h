/* Gives each distinct string a small number, counting from 0. `{0}` is an empty one. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"

struct interner {
    string_vec strings; /* by number; they never move */
    struct map numbers;
    struct arena arena;
};

/* `text` holds no NUL within `length`. */
uint32_t intern_n(struct interner *interner, const char *text, size_t length);
uint32_t intern(struct interner *interner, const char *text);
/* Adds nothing. False, and `*number` stays, if the text is not there. */
bool interner_find(const struct interner *interner, const char *text, uint32_t *number);
void interner_free(struct interner *interner);

static inline const char *interned(const struct interner *interner, uint32_t number) {
    return interner->strings.items[number];
}
