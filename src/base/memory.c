#include "base/memory.h"

#include "base/out_of_memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CACHE_LINE = 64,
    HUGE_PAGE = 2 << 20,
    LARGE_BLOCK = 3 * HUGE_PAGE,
};

static void *checked(void *block) {
    if (block)
        return block;
    sigset_t notice;
    sigemptyset(&notice);
    sigaddset(&notice, OUT_OF_MEMORY_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &notice, NULL);
    raise(OUT_OF_MEMORY_SIGNAL);
    fputs(OUT_OF_MEMORY_MESSAGE, stderr);
    _exit(125);
}

/* Only large profiles have such arrays, and huge pages take a fifth off the time to walk them. */
static void *on_huge_pages(void *block, size_t size) {
    if (size >= LARGE_BLOCK) {
        size_t into_page = (uintptr_t)block % (size_t)getpagesize();
        madvise((char *)block - into_page, into_page + malloc_usable_size(block), MADV_HUGEPAGE);
    }
    return block;
}

void *memory_new(size_t count, size_t item_size) {
    return on_huge_pages(checked(calloc(count ? count : 1, item_size ? item_size : 1)),
                         count * item_size);
}

void *memory_resize(void *old, size_t count, size_t item_size) {
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        return checked(NULL);
    return on_huge_pages(checked(realloc(old, size ? size : 1)), size);
}

void *memory_new_table(size_t count, size_t item_size) {
    size_t size;
    void *table;
    if (__builtin_mul_overflow(count, item_size, &size) ||
        posix_memalign(&table, size >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE, size ? size : 1) != 0)
        return checked(NULL);
    if (size >= HUGE_PAGE)
        madvise(table, size, MADV_HUGEPAGE);
    return table;
}

void *memory_copy(const void *bytes, size_t size) {
    void *copy = memory_resize(NULL, size, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *string_copy(const char *text) {
    return memory_copy(text, strlen(text) + 1);
}

char *string_copy_n(const char *text, size_t length) {
    char *copy = memory_resize(NULL, length + 1, 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *string_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text;
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return checked(length < 0 ? NULL : text);
}
