#include "inside/allocator.h"

#include "inside/report.h"

#include <dlfcn.h>

enum {
    EARLY_ALIGNMENT = 16
};

struct allocator next_allocator;
_Alignas(EARLY_ALIGNMENT) char early_room[EARLY_ROOM];

static size_t early_used;
static _Thread_local volatile bool is_finding;

void *hidden_function(const char *name) {
    this_thread.depth++;
    void *function = dlsym(RTLD_NEXT, name);
    /* The first call takes the message, which the program must not find, and the second frees it.
     */
    if (!function && dlerror())
        dlerror();
    this_thread.depth--;
    return function;
}

#define FIND(name) next_allocator.name = (__typeof__(next_allocator.name))hidden_function(#name)

/* Threads that race here find the same. */
bool allocator_find(void) {
    if (is_finding)
        return false;
    is_finding = true;
    FIND(malloc);
    FIND(calloc);
    FIND(realloc);
    FIND(free);
    FIND(memalign);
    FIND(aligned_alloc);
    FIND(posix_memalign);
    FIND(valloc);
    FIND(pvalloc);
    __atomic_store_n(&next_allocator.is_ready, true, __ATOMIC_RELEASE);
    is_finding = false;
    return true;
}

/* The first call to malloc may come from the loader, which cannot yet say where code lies. */
__attribute__((constructor(101))) static void find_the_rest(void) {
    allocator_is_ready();
    next_allocator.library = loaded_code_start((uintptr_t)next_allocator.malloc);
    FIND(free_sized);
    FIND(free_aligned_sized);
    if (!allocator_owns((const void *)next_allocator.free_sized))
        next_allocator.free_sized = NULL;
    if (!allocator_owns((const void *)next_allocator.free_aligned_sized))
        next_allocator.free_aligned_sized = NULL;
}

void *allocator_early_block(size_t size) {
    if (size >= EARLY_ROOM)
        return NULL;
    size = (size / EARLY_ALIGNMENT + 1) * EARLY_ALIGNMENT;
    size_t start = __atomic_fetch_add(&early_used, size, __ATOMIC_RELAXED);
    return start <= EARLY_ROOM - size ? early_room + start : NULL;
}

bool allocator_owns(const void *code) {
    return code && allocator_is_ready() &&
           loaded_code_start((uintptr_t)code) ==
               (next_allocator.library ?: loaded_code_start((uintptr_t)next_allocator.malloc));
}
