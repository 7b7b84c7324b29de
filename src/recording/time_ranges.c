#include "recording/time_ranges.h"

static int earlier_first(const void *a, const void *b) {
    return COMPARE(((const struct time_range *)a)->from, ((const struct time_range *)b)->from);
}

void time_ranges_add(time_range_vec *ranges, struct time_range range) {
    size_t kept = 0;
    vec_for_each (old, ranges) {
        if (old->to < range.from || old->from > range.to) {
            ranges->items[kept++] = *old;
            continue;
        }
        range.from = old->from < range.from ? old->from : range.from;
        range.to = old->to > range.to ? old->to : range.to;
    }
    ranges->len = kept;
    vec_push(ranges, range);
    vec_sort(ranges, earlier_first);
}

uint64_t time_ranges_length(const time_range_vec *ranges, uint64_t duration_ns) {
    uint64_t length = ranges->len ? 0 : duration_ns;
    vec_for_each (range, ranges)
        if (range->from < duration_ns)
            length += (range->to < duration_ns ? range->to : duration_ns) - range->from;
    return length;
}

uint64_t time_ranges_overlap(const time_range_vec *ranges, struct time_range range) {
    if (!ranges->len)
        return range.to - range.from;
    uint64_t length = 0;
    size_t begun = vec_upper_bound(ranges, from, range.from);
    for (size_t i = begun ? begun - 1 : 0; i < ranges->len && ranges->items[i].from < range.to; i++)
        length += time_range_length(time_range_within(ranges->items[i], range));
    return length;
}
