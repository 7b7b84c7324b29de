#include "profile/regions.h"

#include "base/text.h"

enum {
    NAMES_SUGGESTED = 8
};

bool profile_has_regions(const struct profile *profile) {
    vec_for_each (input, &profile->inputs)
        vec_for_each (label, &input->recording->labels)
            if (label->key == LABEL_KEY_REGION)
                return true;
    return false;
}

struct gathering {
    struct regions *regions;
    DICT(uint32_t) kind_numbers;
    /* Of the input at hand. */
    u32_vec kinds;     /* by label, twice over for regions and marks: 1 + the kind, or 0 */
    struct map pieces; /* by serial number: the instance that goes on */
};

static uint32_t kind_of(struct gathering *gathering, const struct time_span *span,
                        const struct label_info *label) {
    bool is_mark = span->kind == SPAN_MARK, is_new;
    uint32_t *known = &gathering->kinds.items[2 * (size_t)span->labels + is_mark];
    if (*known)
        return *known - 1;
    uint32_t *number =
        dict_insert(&gathering->kind_numbers, &is_new, key_text(label->text), KEY_NUMBERS(is_mark));
    if (is_new) {
        *number = (uint32_t)gathering->regions->kinds.len;
        vec_push(&gathering->regions->kinds,
                 (struct region_kind){.name = label->text, .is_mark = is_mark});
    }
    *known = 1 + *number;
    return *number;
}

/* While an instance goes on, `is_whole` tells only of its beginning. */
static void add_span(struct gathering *gathering, struct region region, uint64_t flags) {
    struct regions *regions = gathering->regions;
    uint64_t serial = flags >> REGION_SERIAL_SHIFT, number = regions->instances.len;
    const struct map_entry *earlier = serial ? map_find(&gathering->pieces, serial) : NULL;
    if (earlier) {
        struct region *begun = &regions->instances.items[number = earlier->value];
        if (region.start + region.duration > begun->start)
            begun->duration = region.start + region.duration - begun->start;
    } else {
        region.is_whole = !(flags & REGION_BEGAN_EARLIER);
        vec_push(&regions->instances, region);
    }
    if (flags & REGION_GOES_ON && serial)
        map_insert(&gathering->pieces, serial, NULL)->value = number;
    else if (flags & REGION_GOES_ON)
        regions->instances.items[number].is_whole = false;
    else if (earlier)
        map_remove(&gathering->pieces, serial);
}

static void add_input(struct gathering *gathering, const struct profile *profile,
                      const struct input *input) {
    const struct recording *recording = input->recording;
    vec_resize(&gathering->kinds, 2 * recording->labels.len);
    vec_for_each (span, &recording->spans) {
        const struct label_info *label =
            span->kind == SPAN_REGION || span->kind == SPAN_MARK
                ? recording_label(recording, span->labels, LABEL_KEY_REGION)
                : NULL;
        if (!label || gathering->regions->instances.len == NO_REGION)
            continue;
        add_span(gathering,
                 (struct region){
                     .start = span->start,
                     .duration = span->kind == SPAN_MARK ? 0 : span->duration,
                     .thread = profile->threads.items[input->thread_shift + span->thread].latest,
                     .kind = kind_of(gathering, span, label),
                     .is_of_process = label->value & REGION_OF_PROCESS,
                 },
                 label->value);
    }
    for (struct map_entry *entry = NULL; (entry = map_next(&gathering->pieces, entry));)
        gathering->regions->instances.items[entry->value].is_whole = false;
    map_free(&gathering->pieces);
    vec_free(&gathering->kinds);
}

static int longest_in_total_first(const void *a, const void *b) {
    const struct region_kind *one = a, *other = b;
    return COMPARE(one->is_mark, other->is_mark)
               ?: COMPARE(other->total_ns, one->total_ns) ?: strcmp(one->name, other->name);
}

static void sort_by_kind(struct regions *regions) {
    vec_for_each (region, &regions->instances) {
        regions->kinds.items[region->kind].count++;
        regions->kinds.items[region->kind].total_ns += region->duration;
    }
    for (size_t i = 0; i < regions->kinds.len; i++)
        regions->kinds.items[i].first = i;
    vec_sort(&regions->kinds, longest_in_total_first);
    AUTO_FREE uint32_t *moved_to = memory_new(regions->kinds.len, sizeof *moved_to);
    size_t first = 0;
    vec_for_each (kind, &regions->kinds) {
        moved_to[kind->first] = (uint32_t)(kind - regions->kinds.items);
        kind->first = first;
        first += kind->count;
        kind->count = 0;
    }
    struct region *sorted = memory_resize(NULL, regions->instances.len, sizeof *sorted);
    vec_for_each (region, &regions->instances) {
        region->kind = moved_to[region->kind];
        struct region_kind *kind = &regions->kinds.items[region->kind];
        sorted[kind->first + kind->count++] = *region;
    }
    free(regions->instances.items);
    regions->instances.items = sorted;
    regions->instances.cap = regions->instances.len;
}

static uint32_t lane_of(const struct profile *profile, uint32_t thread, bool by_process) {
    return by_process ? profile->threads.items[thread].process
                      : profile->threads.items[thread].latest;
}

static const struct event_info *event_of(const struct profile *profile, size_t sample) {
    return &profile->events.items[profile->samples.event[sample]].info;
}

static bool is_of_waits_module(const struct profile *profile, size_t sample) {
    uint32_t module = profile_leaf(profile, profile->samples.stack[sample])->module;
    return module_is_of_waits(&profile->modules.items[module].recorded->info);
}

/* Such a stretch of wall time has the stack of the next sample of CPU time. */
static bool is_running_stretch(const struct profile *profile, size_t sample) {
    return event_of(profile, sample)->role == ROLE_WALL && !is_of_waits_module(profile, sample);
}

static int earlier_first(const void *a, const void *b) {
    const struct timed_sample *one = a, *other = b;
    return COMPARE(one->time, other->time) ?: COMPARE(one->sample, other->sample);
}

static bool has_its_time(const struct profile *profile, size_t sample) {
    return profile->samples.time && !event_is_of_heap(event_of(profile, sample));
}

/* `times` are by sample. */
static struct sample_lanes make_lanes(const struct profile *profile, const uint64_t *times,
                                      bool by_process) {
    const struct samples *samples = &profile->samples;
    size_t count = by_process ? profile->processes.len : profile->threads.len;
    struct sample_lanes lanes = {.samples = memory_new(samples->len, sizeof *lanes.samples),
                                 .starts = memory_new(count + 2, sizeof *lanes.starts)};
    for (size_t i = 0; i < samples->len; i++)
        lanes.starts[lane_of(profile, samples->thread[i], by_process) + 2] +=
            has_its_time(profile, i);
    for (size_t lane = 0; lane < count; lane++)
        lanes.starts[lane + 2] += lanes.starts[lane + 1];
    for (uint32_t i = 0; i < samples->len; i++)
        if (has_its_time(profile, i))
            lanes.samples[lanes.starts[lane_of(profile, samples->thread[i], by_process) + 1]++] =
                (struct timed_sample){.time = times[i], .sample = i};
    for (size_t lane = 0; lane < count; lane++)
        qsort(lanes.samples + lanes.starts[lane], lanes.starts[lane + 1] - lanes.starts[lane],
              sizeof *lanes.samples, earlier_first);
    return lanes;
}

/* A stretch of running belongs where its stack was seen, or it would bring code into a region that
 * never ran there. Replaces its time with that of the next sample of CPU time with its stack. */
static void date_running_stretches(const struct profile *profile, uint64_t *times) {
    struct sample_lanes lanes = make_lanes(profile, times, false);
    AUTO_FREE uint64_t *next_seen = memory_new(profile->stacks.len, sizeof *next_seen);
    AUTO_FREE uint32_t *seen_in = memory_new(profile->stacks.len, sizeof *seen_in); /* 1 + a lane */
    for (uint32_t lane = 0; lane < profile->threads.len; lane++) {
        for (size_t at = lanes.starts[lane + 1]; at-- > lanes.starts[lane];) {
            uint32_t sample = lanes.samples[at].sample, stack = profile->samples.stack[sample];
            if (event_of(profile, sample)->role == ROLE_SAMPLED) {
                next_seen[stack] = times[sample];
                seen_in[stack] = lane + 1;
            } else if (seen_in[stack] == lane + 1 && is_running_stretch(profile, sample)) {
                times[sample] = next_seen[stack];
            }
        }
    }
    free(lanes.samples);
    free(lanes.starts);
}

static void index_samples(const struct profile *profile, struct regions *regions) {
    const struct samples *samples = &profile->samples;
    AUTO_FREE uint64_t *times = memory_new(samples->len, sizeof *times);
    for (size_t i = 0; samples->time && i < samples->len; i++)
        times[i] = samples->time[i] + is_running_stretch(profile, i); /* after the sample before */
    if (profile_event_with(profile, ROLE_WALL) < profile->events.len)
        date_running_stretches(profile, times);
    regions->threads = make_lanes(profile, times, false);
    bool any_of_process = false;
    vec_for_each (region, &regions->instances)
        any_of_process |= region->is_of_process;
    if (!any_of_process)
        return;
    /* A thread cannot leave a region while it waits, but another thread can end one of the process.
     * A wait then goes by its middle. */
    for (size_t i = 0; i < samples->len; i++)
        if (event_of(profile, i)->unit == UNIT_NANOSECONDS && is_of_waits_module(profile, i))
            times[i] += profile_sample_weight(profile, i) / 2;
    regions->processes = make_lanes(profile, times, true);
}

struct region_samples region_samples(const struct profile *profile, const struct region *region) {
    const struct sample_lanes *lanes =
        region->is_of_process ? &profile->regions->processes : &profile->regions->threads;
    uint32_t number = lane_of(profile, region->thread, region->is_of_process);
    struct region_samples lane = {.items = lanes->samples + lanes->starts[number],
                                  .len = lanes->starts[number + 1] - lanes->starts[number]};
    size_t first = region->start ? vec_upper_bound(&lane, time, region->start - 1) : 0, end = first;
    while (end < lane.len && lane.items[end].time - region->start < region->duration)
        end++;
    return (struct region_samples){.items = lane.items + first, .len = end - first};
}

static void enter_setting(struct regions *regions, struct map *known, uint32_t *setting,
                          uint32_t kind) {
    struct region_setting outer = regions->settings.items[*setting];
    if (outer.parent != NO_REGION && outer.kind == kind)
        return;
    bool is_new;
    struct map_entry *entry = map_insert(known, map_pair(*setting, kind), &is_new);
    if (is_new) {
        entry->value = regions->settings.len;
        vec_push(&regions->settings,
                 (struct region_setting){.parent = *setting, .kind = kind, .thread = outer.thread});
    }
    *setting = (uint32_t)entry->value;
}

static void place_samples(const struct profile *profile, struct regions *regions) {
    regions->innermost = memory_new(profile->samples.len, sizeof *regions->innermost);
    regions->setting = memory_new(profile->samples.len, sizeof *regions->setting);
    for (uint32_t thread = 0; thread < profile->threads.len; thread++)
        vec_push(&regions->settings,
                 (struct region_setting){.parent = NO_REGION, .thread = thread});
    for (size_t i = 0; i < profile->samples.len; i++) {
        regions->innermost[i] = NO_REGION;
        regions->setting[i] = lane_of(profile, profile->samples.thread[i], false);
    }
    AUTO(map_free) struct map known = {0};
    vec_for_each (region, &regions->instances) {
        struct region_samples within = region_samples(profile, region);
        vec_for_each (each, &within) {
            uint32_t *innermost = &regions->innermost[each->sample];
            if (*innermost == NO_REGION ||
                region->duration <= regions->instances.items[*innermost].duration)
                *innermost = (uint32_t)(region - regions->instances.items);
            enter_setting(regions, &known, &regions->setting[each->sample], region->kind);
        }
    }
}

void profile_add_regions(struct profile *profile) {
    if (profile->regions || !profile_has_regions(profile))
        return;
    struct regions *regions = memory_new(1, sizeof *regions);
    struct gathering gathering = {.regions = regions};
    vec_for_each (input, &profile->inputs)
        add_input(&gathering, profile, input);
    dict_free(&gathering.kind_numbers);
    if (!regions->instances.len) {
        regions_free(regions);
        return;
    }
    sort_by_kind(regions);
    index_samples(profile, regions);
    profile->regions = regions;
    place_samples(profile, regions);
}

void regions_free(struct regions *regions) {
    if (!regions)
        return;
    void *blocks[] = {regions->kinds.items,      regions->instances.items,
                      regions->settings.items,   regions->innermost,
                      regions->setting,          regions->threads.samples,
                      regions->threads.starts,   regions->processes.samples,
                      regions->processes.starts, regions};
    for (size_t i = 0; i < ARRAY_LEN(blocks); i++)
        free(blocks[i]);
}

int region_slower_first(const void *a, const void *b) {
    const struct region *one = *(const struct region *const *)a;
    const struct region *other = *(const struct region *const *)b;
    return COMPARE(other->duration, one->duration) ?: COMPARE(one, other);
}

struct error *regions_explain_absence(const struct profile *profile, const char *name) {
    const struct regions *regions = profile->regions;
    AUTO(buffer_free) struct buffer known = {0};
    for (size_t i = 0; regions && i < regions->kinds.len && i < NAMES_SUGGESTED; i++) {
        if (regions->kinds.items[i].is_mark)
            break;
        buffer_add_text(&known, i ? ", or --region " : "--region ");
        AUTO(buffer_free) struct buffer printable = {0};
        text_add_printable(&printable, regions->kinds.items[i].name);
        text_add_shell_word(&known, buffer_string(&printable));
    }
    if (name && known.len)
        return error_hint(error_new("no region is named '%s'", name), "%s%s", buffer_string(&known),
                          regions->kinds.len > NAMES_SUGGESTED ? "; --view regions lists all" : "");
    bool was_launched = false;
    vec_for_each (input, &profile->inputs)
        was_launched |= input->recording->run.target_kind == TARGET_COMMAND;
    return error_hint(
        error_new("no regions were recorded%s",
                  was_launched ? "" : ": only a command that Scorch starts can tell of them"),
        "mark them with scorch.h or Intel's ITT API, then: scorch record -- COMMAND");
}
