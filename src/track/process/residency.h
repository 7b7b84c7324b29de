/* Keeps few pages of mapped files in this process, for a recorder that has to stay small. They are
 * only page cache, but they count as its memory, and it would gather all that it ever touched. */
#pragma once

#include "base/cursor.h"

/* `{0}` is a new one. */
struct residency {
    bool is_open;
    int fd;
    uint64_t floor; /* shared bytes that are not of such files: rings and code */
};

/* Whether it is time for file_forget_pages on every mapped file. Then call residency_settle. */
bool residency_is_high(struct residency *residency);
void residency_settle(struct residency *residency);
void residency_free(struct residency *residency);

/* One touch of a mapped file can bring in megabytes around it. This limits that. */
void residency_fence(struct span mapped);
