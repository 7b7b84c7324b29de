/* Cache lines that threads contend for. A line counts if, in SHARING_WINDOWS windows or more, two
 * threads of a process were seen on it, one of them writing, while they ran on two CPUs or could
 * have. They are seen there by samples, and by look-aheads: a plain store that misses does not hold
 * up its own instruction, so no sample need ever land on it. */
#pragma once

#include "analysis/memory/data_objects.h"

enum {
    SHARING_WINDOW_MS = 10,
    SHARING_WINDOWS = 3,
};

/* Some bytes of the line, with a name, accesses or both. */
struct shared_part {
    unsigned offset, size;
    const char *name;                     /* or "" */
    const struct data_object *object;     /* NULL if it was not touched, or is not known */
    uint64_t reads, writes;               /* sightings; one that does both counts as a write */
    uint64_t read_samples, write_samples; /* those of them that are samples */
    u64_vec tids;
    u32_vec places;
};

struct shared_line {
    const struct data_object *object; /* with the most samples; or NULL */
    bool is_false;                    /* the threads use different bytes */
    uint64_t pid, address;
    uint64_t samples, windows;
    uint64_t lookaheads;     /* that saw it used */
    uint64_t samples_around; /* that those stand for: the time in code that keeps using it */
    double write_density;    /* the part of that code's instructions that write to it */
    double heat;    /* for ordering: its part of all samples plus its part of all instructions */
    uint32_t place; /* that writes to it, in the user's own code if there is any */
    uint64_t contended; /* samples that the hardware saw served from another core's modified line */
    unsigned clash[2];  /* the offsets of two accesses that show the verdict, a write first */
    VEC(struct shared_part) parts; /* by offset */
    u64_vec tids;
};

/* Two threads use one place, one of them writing, yet in this run they did not contend. */
struct near_miss {
    enum near_miss_kind {
        NEVER_AT_ONCE,   /* one line, by turns on one CPU */
        SPLIT_BY_CHANCE, /* adjacent lines, only because of where the allocator put the block */
        MAY_NOT_RUN,     /* one line, behind a branch that was never seen taken */
    } kind;
    const char *object;
    uint64_t pid, address; /* of the line, or of the first */
    uint64_t samples;
    unsigned distance; /* in bytes, between the two accesses */
};

struct sharing {
    struct data_objects data;
    bool is_measured;
    bool is_blind;             /* the samples have no CPUs or no times */
    uint64_t samples;          /* that could have had an access */
    uint64_t parallel_windows; /* in which two threads of a process ran on two CPUs */
    uint64_t unlocated;        /* samples on accesses whose address is not known */
    /* Of the look-aheads: how many, and how many came soon after one of another thread. */
    uint64_t lookaheads, turns;
    uint64_t threaded_samples;         /* that they stand for */
    double examined_samples;           /* the part of those whose stores had known addresses */
    VEC(struct shared_line) lines;     /* the hottest first */
    VEC(struct near_miss) near_misses; /* likewise */
};

void sharing_make(const struct selection *selection, struct sharing *sharing);
void sharing_free(struct sharing *sharing);
/* How much of the threads' time in user space had its stores examined, from 0 to 1. */
double sharing_examined_share(const struct sharing *sharing);
/* The part of all samples that is in code that keeps using the line, or on the line itself. */
double sharing_code_share(const struct sharing *sharing, const struct shared_line *line);
/* Why finding no line would prove nothing, or NULL. */
const char *sharing_doubt(const struct sharing *sharing);
/* These give one sentence, which the caller frees. */
__attribute__((returns_nonnull)) char *near_miss_text(const struct near_miss *miss);
__attribute__((returns_nonnull)) char *sharing_advice(const struct shared_line *line);

/* The rest is between sharing.c and sharing_layout.c. A thread was seen on a line. */
struct sighting {
    uint64_t line, time, tid;
    uint64_t bytes; /* a bit for each in the line */
    uint64_t until; /* the thread's next look-ahead, if that saw it on the line again; or 0 */
    uint32_t process;
    uint16_t cpu;
    size_t sample;                 /* that saw it, or from which `ahead` started */
    const struct lookahead *ahead; /* or NULL */
    const struct touch *touch;
};

/* Fills in `parts`, `tids`, `object` and `place`. `ranks` are from code_ranks. */
void sharing_lay_out(const struct sharing *sharing, const struct sighting *group, size_t count,
                     const uint8_t *ranks, bool inlines, struct shared_line *line);
