#include "track/process/residency.h"

#include "base/file.h"
#include "base/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* For the heap and the files' pages together. Reading pages in again takes time, so the files
     * get all that the heap leaves. The code and the cached kernel symbols come on top. */
    BUDGET = 10 << 20,
    LEAST_FOR_FILES = 2 << 20,
    LEAST_FENCED = 64 << 10,
    FENCE_LIMIT = 2048, /* in one file */
};

struct resident_bytes {
    uint64_t all, shared;
};

static struct resident_bytes measure(struct residency *residency) {
    if (!residency->is_open)
        *residency = (struct residency){true, open("/proc/self/statm", O_RDONLY | O_CLOEXEC)};
    char text[128] = "", *at = text;
    uint64_t bytes[3] = {0};
    if (pread(residency->fd, text, sizeof text - 1, 0) > 0)
        for (size_t i = 0; i < ARRAY_LEN(bytes); i++)
            bytes[i] = strtoull(at, &at, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
    return (struct resident_bytes){bytes[1], bytes[2]};
}

bool residency_is_high(struct residency *residency) {
    struct resident_bytes now = measure(residency);
    if (!residency->floor || now.shared < residency->floor)
        residency->floor = now.shared;
    return now.shared - residency->floor > LEAST_FOR_FILES && now.all - residency->floor > BUDGET;
}

void residency_settle(struct residency *residency) {
    residency->floor = measure(residency).shared;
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
