/* Cache lines that threads contend for. A line counts if, in SHARING_WINDOWS windows or more, two
 * threads of a process were sampled on it from two CPUs, one of them writing. */
#pragma once

#include "analysis/memory/data_objects.h"

enum {
    SHARING_WINDOW_MS = 10,
    SHARING_WINDOWS = 3,
};

/* Some bytes of the line, with a name, accesses or both. */
struct shared_part {
    unsigned offset, size;
    const char *name;                 /* or "" */
    const struct data_object *object; /* NULL if it was not touched, or is not known */
    uint64_t reads, writes;           /* samples; one that does both counts as a write */
    u64_vec tids;
    u32_vec places;
    VEC(const struct touch *) touches;
};

struct shared_line {
    const struct data_object *object; /* with the most samples; or NULL */
    bool is_false;                    /* the threads use different bytes */
    uint64_t pid, address;
    uint64_t samples, windows;
    uint64_t contended; /* samples that the hardware saw served from another core's modified line */
    unsigned clash[2];  /* the offsets of two accesses that show the verdict, a write first */
    VEC(struct shared_part) parts; /* by offset */
    u64_vec tids;
};

/* Two threads use one place, one of them writing, yet in this run they did not contend. */
struct near_miss {
    enum near_miss_kind {
        NEVER_AT_ONCE,  /* one line, by turns on one CPU */
        SPLIT_BY_CHANCE /* adjacent lines, only because of where the allocator put the block */
    } kind;
    const char *object;
    uint64_t pid, address; /* of the line, or of the first */
    uint64_t samples;
    unsigned distance; /* in bytes, between the two accesses */
};

struct sharing {
    struct data_objects data;
    bool is_measured;
    bool is_blind;                     /* the samples have no CPUs or no times */
    uint64_t samples;                  /* that could have had an access */
    uint64_t parallel_windows;         /* in which two threads of a process ran on two CPUs */
    uint64_t unlocated;                /* samples on accesses whose address is not known */
    VEC(struct shared_line) lines;     /* the most sampled first */
    VEC(struct near_miss) near_misses; /* likewise */
};

void sharing_make(const struct selection *selection, struct sharing *sharing);
void sharing_free(struct sharing *sharing);
/* Why finding no line would prove nothing, or NULL. */
const char *sharing_doubt(const struct sharing *sharing);
/* These give one sentence, which the caller frees. */
__attribute__((returns_nonnull)) char *near_miss_text(const struct near_miss *miss);
__attribute__((returns_nonnull)) char *sharing_advice(const struct shared_line *line);

/* Between sharing.c and sharing_layout.c: fills in `parts`, `tids` and `object`. */
void sharing_lay_out(const struct sharing *sharing, const struct touch *const *touches,
                     size_t count, bool inlines, struct shared_line *line);
