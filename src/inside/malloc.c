/* Stands in for C's allocation functions. Where there is nothing to report, malloc and free jump to
 * the allocator's, and leave no frame. */
#include "inside/report.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* These are new in C23, so the headers may lack them. */
EXPORTED void free_sized(void *block, size_t size);
EXPORTED void free_aligned_sized(void *block, size_t alignment, size_t size);

/* An allocator may build one function on another, and on mmap. Only the outermost call counts, so
 * what an inner malloc takes from the sampler is put back. */
#define ALLOCATE(size, call)                                                                       \
    ({                                                                                             \
        size_t left_ = this_thread.sampler.bytes_left;                                             \
        this_thread.depth++;                                                                       \
        void *block_ = (call);                                                                     \
        this_thread.sampler.bytes_left = left_;                                                    \
        if (!--this_thread.depth && block_ && !report_skips_allocation(size)) {                    \
            struct caller caller_ = CALLER();                                                      \
            report_allocation(block_, size, &caller_);                                             \
        }                                                                                          \
        block_;                                                                                    \
    })

static FORWARDING NOINLINE void *malloc_and_report(size_t size) {
    return allocator_is_ready() ? ALLOCATE(size, next_allocator.malloc(size))
                                : allocator_early_block(size);
}

EXPORTED FORWARDING void *malloc(size_t size) {
    return report_skips_allocation(size) ? next_allocator.malloc(size) : malloc_and_report(size);
}

EXPORTED FORWARDING void *calloc(size_t count, size_t size) {
    if (allocator_is_ready())
        return ALLOCATE(count * size, next_allocator.calloc(count, size));
    return __builtin_mul_overflow(count, size, &size) ? NULL : allocator_early_block(size);
}

static FORWARDING NOINLINE void report_and_free(void *block) {
    if (!allocator_is_ready())
        return;
    report_free(block);
    next_allocator.free(block);
}

EXPORTED FORWARDING void free(void *block) {
    if (!LIKELY(block && !allocator_early_extent(block)))
        return;
    if (report_skips_free(block))
        next_allocator.free(block);
    else
        report_and_free(block);
}

/* Whether the allocator's own sized function is to get the block. */
static inline FORWARDING bool prepare_sized_free(void *block, bool has_function) {
    if (!has_function || !block || allocator_early_extent(block)) {
        free(block);
        return false;
    }
    if (!report_skips_free(block))
        report_free(block);
    return true;
}

FORWARDING void free_sized(void *block, size_t size) {
    if (prepare_sized_free(block, next_allocator.free_sized))
        next_allocator.free_sized(block, size);
}

FORWARDING void free_aligned_sized(void *block, size_t alignment, size_t size) {
    if (prepare_sized_free(block, next_allocator.free_aligned_sized))
        next_allocator.free_aligned_sized(block, alignment, size);
}

static FORWARDING void *leave_early_block(void *old, size_t size) {
    size_t extent = allocator_early_extent(old);
    void *block = malloc(size);
    return block && old ? memmove(block, old, size < extent ? size : extent) : block;
}

EXPORTED FORWARDING void *realloc(void *old, size_t size) {
    if (allocator_early_extent(old) || !allocator_is_ready())
        return leave_early_block(old, size);
    bool was_reported = old && !report_skips_free(old) && report_free(old);
    void *block = ALLOCATE(size, next_allocator.realloc(old, size));
    if (!block && was_reported && size)
        report_kept(old);
    return block;
}

EXPORTED FORWARDING void *memalign(size_t alignment, size_t size) {
    return allocator_is_ready() ? ALLOCATE(size, next_allocator.memalign(alignment, size)) : NULL;
}

EXPORTED FORWARDING void *aligned_alloc(size_t alignment, size_t size) {
    return allocator_is_ready() ? ALLOCATE(size, next_allocator.aligned_alloc(alignment, size))
                                : NULL;
}

EXPORTED FORWARDING void *valloc(size_t size) {
    return allocator_is_ready() ? ALLOCATE(size, next_allocator.valloc(size)) : NULL;
}

EXPORTED FORWARDING void *pvalloc(size_t size) {
    return allocator_is_ready() ? ALLOCATE(size, next_allocator.pvalloc(size)) : NULL;
}

EXPORTED FORWARDING int posix_memalign(void **block, size_t alignment, size_t size) {
    int failure = ENOMEM;
    if (allocator_is_ready())
        ALLOCATE(size,
                 (failure = next_allocator.posix_memalign(block, alignment, size)) ? NULL : *block);
    return failure;
}
