/* The parts of a selection that have to do with regions. */
#include "profile/selection.h"

#include "profile/time_of_day.h"

#include <math.h>

size_t slowest_count(struct slowest slowest, size_t count) {
    /* A share such as 7% of 100 must not be rounded up to 8. */
    uint64_t wanted = slowest.count ?: (uint64_t)ceil(slowest.share * (double)count * (1 - 1e-12));
    return slowest_is_all(slowest) || wanted > count ? count : (size_t)wanted;
}

static bool passes_threads(const struct selection *selection, const struct region *region) {
    if (!selection->thread_passes)
        return true;
    return region->is_of_process
               ? selection->regions
                     .processes[selection->profile->threads.items[region->thread].process]
               : selection->thread_passes[region->thread];
}

static bool is_mark(const struct selection *selection, const struct region *region) {
    return selection->profile->regions->kinds.items[region->kind].is_mark;
}

bool selection_reaches_region(const struct selection *selection, const struct region *region) {
    const bool *kinds = selection->regions.kinds;
    return (!kinds || kinds[region->kind] || is_mark(selection, region)) &&
           passes_threads(selection, region) &&
           (!selection->times.len || time_ranges_have(&selection->times, region->start));
}

bool selection_has_region(const struct selection *selection, const struct region *region) {
    const bool *chosen = selection->regions.instances;
    bool is_in_time = !selection->times.len;
    vec_for_each (range, &selection->times)
        is_in_time |= region->start < range->to && region->start + region->duration >= range->from;
    return is_in_time && passes_threads(selection, region) &&
           (!chosen || is_mark(selection, region) ||
            chosen[region - selection->profile->regions->instances.items]);
}

/* Chooses among the instances from `first` until `end`. */
static void choose_among(struct selection *selection, size_t first, size_t end) {
    const struct regions *regions = selection->profile->regions;
    struct region_choice *choice = &selection->regions;
    AUTO_VEC VEC(const struct region *) chosen = {0};
    for (size_t i = first; i < end; i++) {
        const struct region *region = &regions->instances.items[i];
        if (slowest_is_all(choice->slowest) ||
            (region->is_whole && selection_reaches_region(selection, region)))
            vec_push(&chosen, region);
    }
    if (!slowest_is_all(choice->slowest))
        vec_sort(&chosen, region_slower_first);
    chosen.len = slowest_count(choice->slowest, chosen.len);
    vec_for_each (region, &chosen) {
        choice->instances[*region - regions->instances.items] = true;
        struct region_samples within = region_samples(selection->profile, *region);
        vec_for_each (each, &within)
            choice->samples[each->sample] = true;
    }
}

static uint32_t input_of(const struct profile *profile, size_t instance) {
    uint32_t thread = profile->regions->instances.items[instance].thread;
    return profile->processes.items[profile->threads.items[thread].process].input;
}

/* A kind's instances lie in the order of their inputs. */
static void choose_instances(struct selection *selection, const struct region_kind *kind) {
    const struct profile *profile = selection->profile;
    bool by_input = selection->regions.slowest.of_each_run && !profile_is_in_stretches(profile);
    size_t first = kind->first, end = kind->first + kind->count;
    for (size_t next = first + 1; next <= end; next++) {
        if (next == end || (by_input && input_of(profile, next) != input_of(profile, first))) {
            choose_among(selection, first, next);
            first = next;
        }
    }
}

/* NULL if there is none. */
static const struct region_kind *kind_named(const struct regions *regions, const char *name) {
    for (size_t i = 0; regions && i < regions->kinds.len; i++)
        if (!regions->kinds.items[i].is_mark && strcmp(regions->kinds.items[i].name, name) == 0)
            return &regions->kinds.items[i];
    return NULL;
}

struct error *filter_check_regions(const struct filter *filter, const struct profile *profile,
                                   uint8_t event) {
    if (!filter->regions.len && !slowest_is_all(filter->slowest))
        return error_hint(error_new("--slowest needs --region NAME"),
                          "--view regions in a report lists the names");
    vec_for_each (name, &filter->regions)
        if (!kind_named(profile->regions, *name))
            return regions_explain_absence(profile, *name);
    if (filter->regions.len && event < profile->events.len &&
        event_is_of_heap(&profile->events.items[event].info))
        return error_hint(error_new("allocations are summed over time, so not recorded by region"),
                          "--focus FUNCTION");
    return NULL;
}

void selection_choose_regions(struct selection *selection, const struct filter *filter) {
    const struct profile *profile = selection->profile;
    const struct regions *regions = profile->regions;
    struct region_choice *choice = &selection->regions;
    if (regions && selection->thread_passes) {
        choice->processes = memory_new(profile->processes.len, sizeof(bool));
        for (size_t i = 0; i < profile->threads.len; i++)
            choice->processes[profile->threads.items[i].process] |= selection->thread_passes[i];
    }
    if (!filter->regions.len)
        return;
    choice->samples = memory_new(profile->samples.len + 1, sizeof(bool));
    if (!regions)
        return;
    choice->slowest = filter->slowest;
    choice->kinds = memory_new(regions->kinds.len, sizeof(bool));
    choice->instances = memory_new(regions->instances.len, sizeof(bool));
    vec_for_each (name, &filter->regions) {
        const struct region_kind *kind = kind_named(regions, *name);
        if (!kind)
            continue;
        choice->kinds[kind - regions->kinds.items] = true;
        choose_instances(selection, kind);
    }
}

void region_choice_free(struct region_choice *choice) {
    free(choice->samples);
    free(choice->instances);
    free(choice->kinds);
    free(choice->processes);
}
