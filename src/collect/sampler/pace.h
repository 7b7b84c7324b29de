/* Chooses how much to ask of the kernel, so that the rings do not overflow.
 *
 * An event's stack copy cannot be changed, nor the period of those that threads have inherited. So
 * it is opened once for each level of pace, and only one of them is enabled. Each level lets a ring
 * hold a longer time than the one before: first by copying less of each stack, then by sampling
 * less. */
#pragma once

#include "collect/sampler/ring_layout.h"

enum {
    PACE_LEVEL_LIMIT = 4,
    READER_LIMIT = 64,
};

struct pace_level {
    uint32_t stack_copy;
    uint32_t slowdown; /* each sample stands for this many periods */
    uint64_t hold_ns;  /* how long the reader may be late on a busy CPU */
};

struct pace {
    struct pace_level levels[PACE_LEVEL_LIMIT];
    unsigned count, current;
    uint64_t calm_since, patience_ns;
};

/* How the reader found the rings. */
struct backlog {
    uint64_t time;
    uint64_t late_ns;
    bool overflowed;
    bool is_crowded;        /* so many threads want each CPU that the reader will get little */
    uint64_t samples, lost; /* so far; `lost` is UINT64_MAX if the kernel does not tell */
};

/* With at most `most` levels, the first of which is as was asked for, if the ring allows. */
struct pace pace_plan(const struct ring_layout *layout, uint64_t rate, unsigned most);
/* Returns the level to use from now on. */
unsigned pace_adjust(struct pace *pace, const struct backlog *backlog);
/* How many threads should walk stacks if each of `cpus` may give `rate` samples a second. */
size_t pace_readers(size_t cpus, uint64_t rate);
