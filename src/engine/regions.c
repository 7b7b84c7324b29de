/* The questions about regions and marks that are not a report. */
#include "engine/query.h"

#include <math.h>

enum {
    BIN_LIMIT = 1 << 16
};

void json_region_kinds(struct json *json, const struct profile *profile) {
    json_array(json, "regions");
    for (size_t i = 0; profile->regions && i < profile->regions->kinds.len; i++) {
        json_object(json, NULL);
        json_string(json, "name", profile->regions->kinds.items[i].name);
        json_bool(json, "is_mark", profile->regions->kinds.items[i].is_mark);
        json_end_object(json);
    }
    json_end_array(json);
}

static const struct region_kind *take_kind(struct query *query) {
    const struct regions *regions = query->profile->regions;
    uint64_t number = query_take(query, regions ? regions->kinds.len : 0);
    return regions ? &regions->kinds.items[number] : NULL;
}

void query_take_regions(struct query *query, struct filter *filter) {
    const struct region_kind *kind = query->question.count ? take_kind(query) : NULL;
    if (!kind)
        return;
    vec_push(&filter->regions, kind->name);
    filter->slowest.count = query_take(query, UINT32_MAX);
}

/* Numbers: a kind of region, a range of time and the number of bins. The answer has for each bin
 * the longest instance that touches it, in the selected threads; a mark counts as 1. */
struct error *ask_region_bins(struct query *query) {
    const struct region_kind *kind = take_kind(query);
    struct time_range range = query_take_range(query);
    size_t count = (size_t)query_take(query, BIN_LIMIT);
    vec_resize(&query->answer->numbers, count);
    if (!kind || !count || range.from >= range.to)
        return NULL;
    struct selection threads = query->engine->selection;
    threads.regions.instances = NULL;
    threads.times = (time_range_vec){.items = &range, .len = 1};
    double scale = (double)count / (double)(range.to - range.from);
    double *longest = query->answer->numbers.items;
    for (size_t i = kind->first; i < kind->first + kind->count; i++) {
        const struct region *region = &query->profile->regions->instances.items[i];
        if (!selection_has_region(&threads, region))
            continue;
        double start = ((double)region->start - (double)range.from) * scale;
        double last = fmin(start + (double)region->duration * scale, (double)count - 1);
        for (size_t bin = (size_t)fmax(start, 0); (double)bin <= last; bin++)
            longest[bin] = fmax(longest[bin], fmax((double)region->duration, 1));
    }
    return NULL;
}
