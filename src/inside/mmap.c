/* Stands in for the functions that change the address space.
 *
 * Allocators and sanitizers call mmap while they start, when dlsym cannot be used. So until this
 * library's constructor has run, the calls go straight to the kernel. */
#undef _FILE_OFFSET_BITS /* it would rename mmap to mmap64 */

#include "inside/report.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static FORWARDING void *kernel_mmap(void *wish, size_t size, int access, int flags, int fd,
                                    off64_t offset) {
#ifdef SYS_mmap2
    return (void *)syscall(SYS_mmap2, wish, size, access, flags, fd, (long)(offset / 4096));
#else
    return (void *)syscall(SYS_mmap, wish, size, access, flags, fd, offset);
#endif
}

static FORWARDING int kernel_munmap(void *start, size_t size) {
    return (int)syscall(SYS_munmap, start, size);
}

static FORWARDING int kernel_mprotect(void *start, size_t size, int access) {
    return (int)syscall(SYS_mprotect, start, size, access);
}

static void *(*next_mmap)(void *, size_t, int, int, int, off64_t) = kernel_mmap;
static int (*next_munmap)(void *, size_t) = kernel_munmap;
static int (*next_mprotect)(void *, size_t, int) = kernel_mprotect;
static void *(*next_mremap)(void *, size_t, size_t, int, ...);

__attribute__((constructor)) static void find_functions(void) {
    next_mmap = HIDDEN_FUNCTION(mmap64);
    next_munmap = HIDDEN_FUNCTION(munmap);
    next_mprotect = HIDDEN_FUNCTION(mprotect);
    next_mremap = HIDDEN_FUNCTION(mremap);
}

/* What an allocator maps, it hands out again as blocks. */
static bool is_programs_own(const void *return_address) {
    return !this_thread.depth && !allocator_owns(return_address);
}

static inline __attribute__((always_inline)) void *mapped(void *start, size_t size, int access,
                                                          int flags) {
    struct caller caller = CALLER();
    if (start == MAP_FAILED || !next_mremap)
        return start;
    if (flags & MAP_ANONYMOUS && is_programs_own(__builtin_return_address(0)))
        report_mapping(access == PROT_NONE ? HEAP_RESERVED : HEAP_MAPPED, start, size, &caller);
    else
        report_event(HEAP_UNMAPPED, start, size);
    return start;
}

EXPORTED FORWARDING void *mmap(void *wish, size_t size, int access, int flags, int fd,
                               off_t offset) {
    return mapped(next_mmap(wish, size, access, flags, fd, offset), size, access, flags);
}

EXPORTED FORWARDING void *mmap64(void *wish, size_t size, int access, int flags, int fd,
                                 off64_t offset) {
    return mapped(next_mmap(wish, size, access, flags, fd, offset), size, access, flags);
}

EXPORTED FORWARDING int munmap(void *start, size_t size) {
    if (next_mremap)
        report_event(HEAP_UNMAPPED, start, size);
    return next_munmap(start, size);
}

/* An arena or a virtual machine reserves addresses, and opens them as it needs memory. Room for
 * code is often opened all at once, and is left out. */
EXPORTED FORWARDING int mprotect(void *start, size_t size, int access) {
    int result = next_mprotect(start, size, access);
    if (result == 0 && next_mremap && (access & (PROT_WRITE | PROT_EXEC)) == PROT_WRITE)
        report_event(HEAP_COMMITTED, start, size);
    return result;
}

EXPORTED FORWARDING void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *wish = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!next_mremap)
        return (void *)syscall(SYS_mremap, old, old_size, size, flags, wish);
    report_event(HEAP_UNMAPPED, old, old_size);
    void *start = next_mremap(old, old_size, size, flags, wish);
    struct caller caller = CALLER();
    if (start == MAP_FAILED)
        report_event(HEAP_KEPT, old, 0);
    else if (is_programs_own(__builtin_return_address(0)))
        report_mapping(HEAP_REMAPPED, start, size, &caller);
    else
        report_event(HEAP_UNMAPPED, start, size);
    return start;
}
