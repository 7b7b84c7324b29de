/* How an instruction moves through memory, from the addresses of some executions in a row. */
#pragma once

#include "recording/access.h"

enum pattern_kind {
    PATTERN_UNKNOWN,
    PATTERN_SAME_ADDRESS,
    PATTERN_SEQUENTIAL, /* equal steps of a cache line at most */
    PATTERN_STRIDED,
    PATTERN_RANDOM,
    PATTERN_POINTER_CHASE,
    PATTERN_KINDS,
};

/* NULL for the unknown one. */
extern const char *const pattern_names[PATTERN_KINDS];

struct pattern {
    enum pattern_kind kind;
    int64_t stride; /* in bytes, where the steps are equal; else 0 */
};

struct pattern pattern_of(const struct access *hits, size_t count, struct loop_traits loop);
