/* Stands in for the functions that change the address space.
 *
 * Allocators and sanitizers call mmap while they start, when dlsym cannot be used. So until this
 * library's constructor has run, the calls go straight to the kernel. */
#undef _FILE_OFFSET_BITS /* it would rename mmap to mmap64 */

#include "inside/allocator.h"
#include "inside/report.h"
#include "inside/rules.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *kernel_mmap(void *wish, size_t size, int access, int flags, int fd, off64_t offset) {
#ifdef SYS_mmap2
    return (void *)syscall(SYS_mmap2, wish, size, access, flags, fd, (long)(offset / 4096));
#else
    return (void *)syscall(SYS_mmap, wish, size, access, flags, fd, offset);
#endif
}

static int kernel_munmap(void *start, size_t size) {
    return (int)syscall(SYS_munmap, start, size);
}

static void *(*next_mmap)(void *, size_t, int, int, int, off64_t) = kernel_mmap;
static int (*next_munmap)(void *, size_t) = kernel_munmap;
static void *(*next_mremap)(void *, size_t, size_t, int, ...);

__attribute__((constructor)) static void find_functions(void) {
    next_mmap = (__typeof__(next_mmap))dlsym(RTLD_NEXT, "mmap64");
    next_munmap = (__typeof__(next_munmap))dlsym(RTLD_NEXT, "munmap");
    next_mremap = (__typeof__(next_mremap))dlsym(RTLD_NEXT, "mremap");
}

/* What an allocator maps, it hands out again as blocks. */
static bool is_programs_own(struct caller caller) {
    return !this_thread.depth && next_mremap &&
           loaded_code_start(caller.pc) != (uintptr_t)next_allocator.library;
}

static void *mapped(void *start, size_t size, int access, int flags, struct caller caller) {
    if (start == MAP_FAILED)
        return start;
    if (flags & MAP_ANONYMOUS && is_programs_own(caller))
        report_block(access == PROT_NONE ? HEAP_RESERVED : HEAP_MAPPED, start, size, caller);
    else if (next_mremap)
        report_end(HEAP_UNMAPPED, start, size);
    return start;
}

EXPORTED void *mmap(void *wish, size_t size, int access, int flags, int fd, off_t offset) {
    return mapped(next_mmap(wish, size, access, flags, fd, offset), size, access, flags, CALLER());
}

EXPORTED void *mmap64(void *wish, size_t size, int access, int flags, int fd, off64_t offset) {
    return mapped(next_mmap(wish, size, access, flags, fd, offset), size, access, flags, CALLER());
}

EXPORTED int munmap(void *start, size_t size) {
    if (next_mremap)
        report_end(HEAP_UNMAPPED, start, size);
    return next_munmap(start, size);
}

EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *wish = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!next_mremap)
        return (void *)syscall(SYS_mremap, old, old_size, size, flags, wish);
    report_end(HEAP_UNMAPPED, old, old_size);
    void *start = next_mremap(old, old_size, size, flags, wish);
    if (start == MAP_FAILED)
        report_end(HEAP_KEPT, old, 0);
    else if (is_programs_own(CALLER()))
        report_block(HEAP_REMAPPED, start, size, CALLER());
    else
        report_end(HEAP_UNMAPPED, start, size);
    return start;
}

/* Other code may come to the addresses of what it unloads. */
EXPORTED int dlclose(void *library) {
    static int (*next_dlclose)(void *);
    if (!next_dlclose)
        next_dlclose = (__typeof__(next_dlclose))dlsym(RTLD_NEXT, "dlclose");
    int result = next_dlclose(library);
    report_forget_code();
    return result;
}
