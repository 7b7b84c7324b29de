/* Many small allocations that are freed together and never move. `{0}` is an empty arena. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *block;
    size_t used, size;
};

/* Zeroed, and aligned to 8 bytes. */
__attribute__((returns_nonnull)) void *arena_new(struct arena *arena, size_t size);
/* Copies `length` bytes and adds a terminator. */
__attribute__((returns_nonnull)) char *arena_copy(struct arena *arena, const void *bytes,
                                                  size_t length);
__attribute__((returns_nonnull)) char *arena_string(struct arena *arena, const char *text);
void arena_free(struct arena *arena);
