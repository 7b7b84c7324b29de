/* What the shared code expects of the C library, and WASI's lacks. tools/build-engine puts this
 * before every file. A page has no signals, no limits and no say about its pages of memory. */
#pragma once

#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/select.h> /* for sigset_t */
#include <unistd.h>

/* In engine/wasm.c. */
void qsort_r(void *items, size_t count, size_t size,
             int (*compare)(const void *, const void *, void *), void *context);

#define sigemptyset(set) ((void)(set))
#define sigaddset(set, signal) ((void)(set))
#define pthread_sigmask(how, set, old) ((void)(set))
#define madvise(address, size, advice) ((void)(address))
#define getpagesize() 65536

#define _SYS_RESOURCE_H
struct rlimit {
    unsigned long long rlim_cur;
};
enum {
    RLIMIT_NOFILE,
    RLIMIT_FSIZE,
    RLIMIT_AS,
    RLIM_INFINITY
};
#define getrlimit(resource, limit) ((limit)->rlim_cur = RLIM_INFINITY, 0)
