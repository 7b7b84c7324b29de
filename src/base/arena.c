#include "base/arena.h"

#include "base/memory.h"

#include <stdalign.h>
#include <string.h>

enum {
    FIRST_BLOCK = 1 << 10,
    LARGEST_BLOCK = 1 << 18,
};

struct arena_block {
    struct arena_block *previous;
    alignas(8) char bytes[];
};

void *arena_new(struct arena *arena, size_t size) {
    size = (size + 7) & ~(size_t)7;
    if (!arena->block || size > arena->size - arena->used) {
        size_t usual = arena->size < LARGEST_BLOCK ? arena->size * 2 + FIRST_BLOCK : LARGEST_BLOCK;
        size_t block_size = size > usual ? size : usual;
        struct arena_block *block = memory_new(1, sizeof *block + block_size);
        block->previous = arena->block;
        *arena = (struct arena){.block = block, .size = block_size};
    }
    void *room = arena->block->bytes + arena->used;
    arena->used += size;
    return room;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t length) {
    char *copy = arena_new(arena, length + 1);
    return length ? memcpy(copy, bytes, length) : copy;
}

char *arena_string(struct arena *arena, const char *text) {
    return arena_copy(arena, text, strlen(text));
}

void arena_free(struct arena *arena) {
    while (arena->block) {
        struct arena_block *block = arena->block;
        arena->block = block->previous;
        free(block);
    }
    *arena = (struct arena){0};
}
