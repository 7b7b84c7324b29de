/* A part of a run: any number of ranges of time, in nanoseconds since sampling began. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

#define TIME_NO_END UINT64_MAX

struct time_range {
    uint64_t from, to; /* `to` is past the end */
};

/* Ascending, with a gap between any two. Without any, it stands for the whole run. */
typedef VEC(struct time_range) time_range_vec;

/* Makes `ranges` their union with `range`. */
void time_ranges_add(time_range_vec *ranges, struct time_range range);
/* How much of a run that lasted `duration_ns` lies within them. */
uint64_t time_ranges_length(const time_range_vec *ranges, uint64_t duration_ns);
/* How much of `range` lies within them. */
uint64_t time_ranges_overlap(const time_range_vec *ranges, struct time_range range);

static inline struct time_range time_range_from(uint64_t start, uint64_t length) {
    return (struct time_range){start, length < TIME_NO_END - start ? start + length : TIME_NO_END};
}

static inline uint64_t time_range_length(struct time_range range) {
    return range.to > range.from ? range.to - range.from : 0;
}

/* The part that the two have in common, whose length may be 0. */
static inline struct time_range time_range_within(struct time_range one, struct time_range other) {
    return (struct time_range){one.from > other.from ? one.from : other.from,
                               one.to < other.to ? one.to : other.to};
}

/* Whether they leave any time out. */
static inline bool time_ranges_limit(const time_range_vec *ranges) {
    return ranges->len && (ranges->items[0].from || ranges->items[0].to != TIME_NO_END);
}

static inline bool time_ranges_have(const time_range_vec *ranges, uint64_t time) {
    size_t begun = vec_upper_bound(ranges, from, time);
    return begun ? time < ranges->items[begun - 1].to : !ranges->len;
}
