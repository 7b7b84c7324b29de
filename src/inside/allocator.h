/* The functions that the program would have called without this library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

struct allocator {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void (*free)(void *);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    const void *library; /* where the one that has `malloc` is loaded */
    bool is_ready;
};

extern struct allocator next_allocator;

/* False if this thread is within dlsym, looking for it. Then allocator_early_block must serve. */
bool allocator_find(void);

static inline bool allocator_is_ready(void) {
    return __builtin_expect(__atomic_load_n(&next_allocator.is_ready, __ATOMIC_ACQUIRE), 1) ||
           allocator_find();
}

/* Zeroed, and never freed. NULL when there is no more. */
void *allocator_early_block(size_t size);
/* How many bytes may be read from an early block; 0 for any other. */
size_t allocator_early_extent(const void *block);
/* Whether this is code of the library that has `malloc`. Takes the loader's lock. */
bool allocator_owns(const void *code);
