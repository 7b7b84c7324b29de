#include "inside/allocator.h"

#include <dlfcn.h>

enum {
    EARLY_ROOM = 16384,
    EARLY_ALIGNMENT = 16,
};

struct allocator next_allocator;

static _Alignas(EARLY_ALIGNMENT) char early_room[EARLY_ROOM];
static size_t early_used;
static _Thread_local volatile bool is_finding;

static const void *library_of(const void *code) {
    Dl_info info;
    return dladdr(code, &info) ? info.dli_fbase : NULL;
}

/* Threads that race here find the same. */
bool allocator_find(void) {
    if (is_finding)
        return false;
    is_finding = true;
#define FIND(name) next_allocator.name = (__typeof__(next_allocator.name))dlsym(RTLD_NEXT, #name)
    FIND(malloc);
    FIND(calloc);
    FIND(realloc);
    FIND(free);
    FIND(memalign);
    FIND(aligned_alloc);
    FIND(posix_memalign);
    FIND(valloc);
    FIND(pvalloc);
    next_allocator.library = library_of((const void *)next_allocator.malloc);
    __atomic_store_n(&next_allocator.is_ready, true, __ATOMIC_RELEASE);
    is_finding = false;
    return true;
}

void *allocator_early_block(size_t size) {
    if (size >= EARLY_ROOM)
        return NULL;
    size = (size / EARLY_ALIGNMENT + 1) * EARLY_ALIGNMENT;
    size_t start = __atomic_fetch_add(&early_used, size, __ATOMIC_RELAXED);
    return start <= EARLY_ROOM - size ? early_room + start : NULL;
}

size_t allocator_early_extent(const void *block) {
    uintptr_t offset = (uintptr_t)block - (uintptr_t)early_room;
    return offset < EARLY_ROOM ? EARLY_ROOM - offset : 0;
}

bool allocator_owns(const void *code) {
    return allocator_is_ready() && library_of(code) == next_allocator.library;
}
