/* Allocation. Every size that comes from a file is bounded before it gets here, so running out
 * of memory is not an input error: it ends the program with a message and status 125. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed room for `count` items. Never NULL. */
__attribute__((returns_nonnull, malloc)) void *memory_new(size_t count, size_t item_size);
/* Like realloc: what is added is not zeroed. Never NULL. */
__attribute__((returns_nonnull)) void *memory_resize(void *old, size_t count, size_t item_size);
/* For a table that is read at random: aligned to a cache line, and if large, on huge pages where
 * the kernel has them. Not zeroed. Never NULL. */
__attribute__((returns_nonnull, malloc)) void *memory_new_table(size_t count, size_t item_size);
__attribute__((returns_nonnull)) void *memory_copy(const void *bytes, size_t size);
__attribute__((returns_nonnull)) char *string_copy(const char *text);
/* Copies `length` bytes and adds a terminator. */
__attribute__((returns_nonnull)) char *string_copy_n(const char *text, size_t length);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *string_format(const char *format, ...);

static inline void memory_free_at(void *variable) {
    free(*(void **)variable);
}

/* Frees a local pointer when it goes out of scope. */
#define AUTO_FREE __attribute__((cleanup(memory_free_at)))
/* Calls `function(&variable)` when a local goes out of scope. */
#define AUTO(function) __attribute__((cleanup(function)))
/* Moves a pointer out of a variable that would otherwise free it. */
#define TAKE(variable)                                                                             \
    ({                                                                                             \
        __auto_type taken_ = (variable);                                                           \
        (variable) = NULL;                                                                         \
        taken_;                                                                                    \
    })
