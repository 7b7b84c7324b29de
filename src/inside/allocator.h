/* The functions that the program would have called without this library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))
/* For each function that calls the allocator, or anything else for the program. What any other
 * calls is taken for Scorch's own work; see track/stacks/own_work.c. */
#define FORWARDING __attribute__((section("scorch_forwarding")))
#define NOINLINE __attribute__((noinline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

struct allocator {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    /* These are NULL unless the library that has `malloc` has them too. */
    void (*free_sized)(void *, size_t);
    void (*free_aligned_sized)(void *, size_t, size_t);
    uintptr_t library; /* where that is loaded */
    bool is_ready;
};

enum {
    EARLY_ROOM = 16384
};

#pragma GCC visibility push(hidden)
extern struct allocator next_allocator;
extern char early_room[EARLY_ROOM];
#pragma GCC visibility pop

/* False if this thread is within dlsym, looking for it. Then allocator_early_block must serve. */
bool allocator_find(void);

static inline bool allocator_is_ready(void) {
    return LIKELY(__atomic_load_n(&next_allocator.is_ready, __ATOMIC_ACQUIRE)) || allocator_find();
}

/* Zeroed, and never freed. NULL when there is no more. */
void *allocator_early_block(size_t size);

/* How many bytes may be read from an early block; 0 for any other. */
static inline size_t allocator_early_extent(const void *block) {
    uintptr_t offset = (uintptr_t)block - (uintptr_t)early_room;
    return offset < EARLY_ROOM ? EARLY_ROOM - offset : 0;
}

/* Whether this is code of the library that has `malloc`. */
bool allocator_owns(const void *code);
/* The function that ours of that name hides, or NULL. What the search allocates is not reported. It
 * takes the loader's lock and some kilobytes of stack, so it is for constructors. */
void *hidden_function(const char *name);
#define HIDDEN_FUNCTION(name) ((__typeof__(name) *)hidden_function(#name))
/* For a file that keeps them in a structure `next`. Other libraries' constructors run before ours,
 * and may call any of them. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        if (!next.name)                                                                            \
            next.name = HIDDEN_FUNCTION(name);                                                     \
        next.name;                                                                                 \
    })
