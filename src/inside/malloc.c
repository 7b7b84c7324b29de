/* Stands in for C's allocation functions. */
#include "inside/allocator.h"
#include "inside/report.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* An allocator may build one function on another, and on mmap. Only the outermost call counts. */
#define ALLOCATE(size, call)                                                                       \
    ({                                                                                             \
        this_thread.depth++;                                                                       \
        void *block_ = next_allocator.call;                                                        \
        if (!--this_thread.depth && block_)                                                        \
            report_block(HEAP_ALLOCATED, block_, size, CALLER());                                  \
        block_;                                                                                    \
    })

EXPORTED void *malloc(size_t size) {
    return allocator_is_ready() ? ALLOCATE(size, malloc(size)) : allocator_early_block(size);
}

EXPORTED void *calloc(size_t count, size_t size) {
    if (allocator_is_ready())
        return ALLOCATE(count * size, calloc(count, size));
    return __builtin_mul_overflow(count, size, &size) ? NULL : allocator_early_block(size);
}

EXPORTED void free(void *block) {
    if (!block || allocator_early_extent(block) || !allocator_is_ready())
        return;
    report_end(HEAP_FREED, block, 0);
    next_allocator.free(block);
}

static void *leave_early_block(void *old, size_t size) {
    size_t extent = allocator_early_extent(old);
    void *block = malloc(size);
    return block && old ? memmove(block, old, size < extent ? size : extent) : block;
}

EXPORTED void *realloc(void *old, size_t size) {
    if (allocator_early_extent(old) || !allocator_is_ready())
        return leave_early_block(old, size);
    if (old)
        report_end(HEAP_FREED, old, 0);
    void *block = ALLOCATE(size, realloc(old, size));
    if (!block && old && size)
        report_end(HEAP_KEPT, old, 0);
    return block;
}

EXPORTED void *memalign(size_t alignment, size_t size) {
    return allocator_is_ready() ? ALLOCATE(size, memalign(alignment, size)) : NULL;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size) {
    return allocator_is_ready() ? ALLOCATE(size, aligned_alloc(alignment, size)) : NULL;
}

EXPORTED void *valloc(size_t size) {
    return allocator_is_ready() ? ALLOCATE(size, valloc(size)) : NULL;
}

EXPORTED void *pvalloc(size_t size) {
    return allocator_is_ready() ? ALLOCATE(size, pvalloc(size)) : NULL;
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size) {
    if (!allocator_is_ready())
        return ENOMEM;
    this_thread.depth++;
    int failure = next_allocator.posix_memalign(block, alignment, size);
    if (!--this_thread.depth && !failure && *block)
        report_block(HEAP_ALLOCATED, *block, size, CALLER());
    return failure;
}
