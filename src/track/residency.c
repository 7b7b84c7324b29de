#include "track/residency.h"

#include "base/file.h"
#include "base/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ALLOWANCE = 2 << 20,
    LEAST_FENCED = 128 << 10,
    FENCE_LIMIT = 1024, /* in one file */
};

/* The third number of statm. */
static uint64_t shared_pages(struct residency *residency) {
    if (!residency->is_open)
        *residency = (struct residency){true, open("/proc/self/statm", O_RDONLY | O_CLOEXEC)};
    char text[128] = "", *at = text;
    uint64_t number = 0;
    if (pread(residency->fd, text, sizeof text - 1, 0) > 0)
        for (int i = 0; i < 3; i++)
            number = strtoull(at, &at, 10);
    return number;
}

bool residency_is_high(struct residency *residency) {
    uint64_t pages = shared_pages(residency);
    if (!residency->floor || pages < residency->floor)
        residency->floor = pages;
    return (pages - residency->floor) * (uint64_t)sysconf(_SC_PAGESIZE) > ALLOWANCE;
}

void residency_settle(struct residency *residency) {
    residency->floor = shared_pages(residency);
}

void residency_free(struct residency *residency) {
    if (residency->is_open)
        file_close(&residency->fd);
}

/* The kernel stops at the end of an area, and makes separate areas of parts whose flags differ. */
void residency_fence(struct span mapped) {
    size_t part = LEAST_FENCED;
    while (mapped.size / part > FENCE_LIMIT)
        part *= 2;
    for (size_t at = 0; at + part < mapped.size; at += 2 * part)
        madvise((void *)(mapped.data + at), part, MADV_DONTDUMP);
}
