/* The regions and marks of a profile's programs, and the samples that lie in each. */
#pragma once

#include "profile/profile.h"

#define NO_REGION UINT32_MAX

/* One instance. */
struct region {
    uint64_t start, duration;
    uint32_t thread; /* the profile's, under its last name */
    uint32_t kind;
    bool is_of_process; /* it holds the samples of all the process's threads */
    bool is_whole;      /* its beginning and its end were both recorded */
};

/* The instances of one name. */
struct region_kind {
    const char *name;
    bool is_mark;
    size_t first, count; /* in `instances` */
    uint64_t total_ns;
};

struct timed_sample {
    uint64_t time;
    uint32_t sample;
};

/* The samples of each thread, or of each process, in order of time. */
struct sample_lanes {
    struct timed_sample *samples;
    uint32_t *starts; /* by lane, and one more */
};

/* A thread with the kinds of region that it is in, as a chain: that of `parent`, and `kind`. */
struct region_setting {
    uint32_t parent; /* NO_REGION where the chain is empty, and `kind` means nothing */
    uint32_t kind, thread;
};

struct regions {
    VEC(struct region_kind) kinds;       /* the longest in total first, and so outer before inner */
    VEC(struct region) instances;        /* kind after kind */
    VEC(struct region_setting) settings; /* the first are the profile's threads */
    /* By sample. The first is the shortest instance that holds it, or NO_REGION. */
    uint32_t *innermost, *setting;
    struct sample_lanes threads, processes;
};

/* Whether any input has regions or marks, even if the profile's `regions` were not made. */
bool profile_has_regions(const struct profile *profile);
/* Makes the profile's `regions`, if it has any. It comes after the last input, and the rows of the
 * samples must not be sums over time. */
void profile_add_regions(struct profile *profile);
void regions_free(struct regions *regions);

struct region_samples {
    const struct timed_sample *items;
    size_t len;
};

/* Of all events but the heap's, whose samples are sums over a long time. */
struct region_samples region_samples(const struct profile *profile, const struct region *region);

/* How many of the slowest instances of each name. `{0}` is all. */
struct slowest {
    uint64_t count;
    double share;
    bool of_each_run; /* for repeats, which must stay alike; else of all the inputs together */
};

static inline bool slowest_is_all(struct slowest slowest) {
    return !slowest.count && slowest.share <= 0;
}

/* For qsort: of pointers to instances. */
int region_slower_first(const void *a, const void *b);
/* Why there are none, or which there are. */
__attribute__((returns_nonnull)) struct error *
regions_explain_absence(const struct profile *profile, const char *name);
