#include "analysis/memory/heap_use.h"

/* Of one site in one process. */
struct held {
    uint32_t site, process;
    uint64_t highest, sum, at_peak;
};

struct gathering {
    struct heap_use *use;
    const struct profile *profile;
    VEC(struct held) held;
    struct map held_numbers;
    struct map process_peaks;
    uint32_t peak_process;
};

/* One sample of one of the heap's events. */
struct heap_sample {
    size_t number;
    uint32_t site, process;
    uint64_t time, weight;
};

static uint64_t larger(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static struct held *held_by(struct gathering *gathering, const struct heap_sample *sample) {
    bool is_new;
    struct map_entry *entry =
        map_insert(&gathering->held_numbers, map_pair(sample->site, sample->process), &is_new);
    if (is_new) {
        entry->value = gathering->held.len;
        vec_push(&gathering->held, (struct held){.site = sample->site, .process = sample->process});
    }
    return &gathering->held.items[entry->value];
}

static void add_at_peak(struct gathering *gathering, const struct heap_sample *sample) {
    held_by(gathering, sample)->at_peak += sample->weight;
    uint64_t sum = map_insert(&gathering->process_peaks, sample->process, NULL)->value +=
        sample->weight;
    if (sum <= gathering->use->peak)
        return;
    gathering->use->peak = sum;
    gathering->use->peak_time = sample->time;
    gathering->peak_process = sample->process;
}

static void add_change(struct heap_use *use, const struct heap_sample *sample, bool is_rise,
                       bool is_end) {
    struct heap_life *life = &use->lives.items[sample->process];
    life->from = life->has_changes && life->from < sample->time ? life->from : sample->time;
    life->has_changes = true;
    vec_push(&use->changes, (struct heap_change){
                                .time = sample->time,
                                .bytes = (int64_t)(is_rise ? sample->weight : -sample->weight),
                                .site = sample->site,
                                .process = sample->process,
                                .is_end = is_end,
                            });
}

static void add_unfreed(struct gathering *gathering, enum event_role role,
                        const struct heap_sample *sample) {
    const struct samples *samples = &gathering->profile->samples;
    const struct label_info *label =
        recording_label(profile_sample_recording(gathering->profile, sample->number),
                        samples_labels(samples, sample->number), LABEL_KEY_HEAP_END);
    enum heap_end end =
        label && label->value < HEAP_END_COUNT ? (enum heap_end)label->value : HEAP_END_RUNNING;
    struct heap_rest *rest = &gathering->use->rows.items[sample->site].unfreed[end];
    if (role == ROLE_HEAP_UNFREED_BLOCKS) {
        rest->blocks += sample->weight;
        return;
    }
    rest->bytes += sample->weight;
    rest->seen += samples_count(samples, sample->number);
    add_change(gathering->use, sample, false, true);
    struct heap_life *life = &gathering->use->lives.items[sample->process];
    life->to = sample->time;
    life->end = end;
    life->has_end = true;
}

static void add_sample(struct gathering *gathering, enum event_role role, size_t number) {
    struct heap_use *use = gathering->use;
    const struct profile *profile = gathering->profile;
    const struct heap_sample sample = {
        .number = number,
        .site = allocation_site_of(&use->sites, profile->samples.stack[number]),
        .process = profile->threads.items[profile->samples.thread[number]].process,
        .time = profile->samples.time ? profile->samples.time[number] : 0,
        .weight = profile_sample_weight(profile, number),
    };
    while (use->rows.len <= sample.site)
        vec_push(&use->rows, (struct heap_row){.site = (uint32_t)use->rows.len});
    struct heap_row *row = &use->rows.items[sample.site];
    if (role == ROLE_HEAP_BYTES) {
        row->bytes += sample.weight;
        use->bytes += sample.weight;
    } else if (role == ROLE_HEAP_BLOCKS) {
        row->blocks += sample.weight;
        use->blocks += sample.weight;
        use->seen += samples_count(&profile->samples, number);
    } else if (role == ROLE_HEAP_TEMPORARY) {
        row->temporary_blocks += sample.weight;
        use->temporary_blocks += sample.weight;
    } else if (role == ROLE_HEAP_PEAK) {
        struct held *held = held_by(gathering, &sample);
        held->highest = larger(held->highest, sample.weight);
        held->sum += sample.weight;
    } else if (role == ROLE_HEAP_AT_PEAK) {
        add_at_peak(gathering, &sample);
    } else if (role == ROLE_HEAP_GROWN || role == ROLE_HEAP_SHRUNK) {
        add_change(use, &sample, role == ROLE_HEAP_GROWN, false);
    } else {
        add_unfreed(gathering, role, &sample);
    }
}

static void add_samples(struct gathering *gathering, const struct selection *selection) {
    const struct heap_use *use = gathering->use;
    const struct profile *profile = selection->profile;
    struct selection at_any_time = *selection;
    at_any_time.times.len = 0;
    for (size_t i = 0; i < profile->samples.len; i++) {
        const struct event_info *event = &profile->events.items[profile->samples.event[i]].info;
        if (!event_is_of_heap(event))
            continue;
        bool is_history = event->role >= ROLE_HEAP_UNFREED;
        bool is_peak = event->role == ROLE_HEAP_PEAK || event->role == ROLE_HEAP_AT_PEAK;
        if ((is_history ? use->has_history : !is_peak || use->has_peaks) &&
            selection_filter_passes(is_history ? &at_any_time : selection, i))
            add_sample(gathering, (enum event_role)event->role, i);
    }
}

/* What is held belongs to a process as a whole. */
static bool has_whole_processes(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    AUTO(map_free) struct map passes = {0};
    for (size_t i = 0; selection->thread_passes && i < profile->threads.len; i++)
        if ((map_insert(&passes, profile->threads.items[i].process, NULL)->value |=
             1U << selection->thread_passes[i]) == 3)
            return false;
    return true;
}

static bool is_complete(const struct profile *profile) {
    vec_for_each (input, &profile->inputs)
        if (!input->recording->complete)
            return false;
    return true;
}

static int compare_times(const void *a, const void *b) {
    const struct heap_change *first = a, *second = b;
    return COMPARE(first->time, second->time) ?: COMPARE(first->is_end, second->is_end);
}

static int compare_changes(const void *a, const void *b) {
    const struct heap_change *first = a, *second = b;
    return COMPARE(first->site, second->site)
               ?: compare_times(a, b) ?: COMPARE(first->process, second->process);
}

/* What a site held at any moment of its history is a bound on its peak too. */
static void raise_peaks(struct heap_use *use) {
    AUTO_FREE uint64_t *live = memory_new(use->lives.len + 1, sizeof *live);
    vec_for_each (row, &use->rows) {
        for (size_t i = row->first_change, end = i + row->change_count; i < end; i++) {
            const struct heap_change *change = &use->changes.items[i];
            uint64_t now = live[change->process] += (uint64_t)change->bytes;
            if ((i + 1 == end || compare_changes(change, change + 1)) && now <= row->peak_at_most)
                row->peak = larger(row->peak, now);
        }
        for (size_t i = 0; i < row->change_count; i++)
            live[use->changes.items[row->first_change + i].process] = 0;
    }
}

/* A recorder that died did not say what the running processes held, but their changes add up to it.
 */
static void finish_history(struct heap_use *use, const struct profile *profile) {
    vec_sort(&use->changes, compare_changes);
    for (size_t i = 0; i < use->changes.len; i++) {
        const struct heap_change *change = &use->changes.items[i];
        struct heap_row *row = &use->rows.items[change->site];
        row->first_change = row->change_count++ ? row->first_change : i;
        struct heap_life *life = &use->lives.items[change->process];
        if (life->has_end || profile->inputs.items[profile->processes.items[change->process].input]
                                 .recording->complete)
            continue;
        life->to = larger(life->to, change->time);
        row->unfreed[HEAP_END_RUNNING].bytes += (uint64_t)change->bytes;
    }
    vec_for_each (row, &use->rows)
        if ((int64_t)row->unfreed[HEAP_END_RUNNING].bytes < 0)
            row->unfreed[HEAP_END_RUNNING].bytes = 0;
}

struct heap_use heap_use_make(const struct selection *selection) {
    const struct profile *profile = selection->profile;
    size_t bytes = profile_event_with(profile, ROLE_HEAP_BYTES);
    bool is_whole = has_whole_processes(selection);
    bool is_recent = profile_event_with(profile, ROLE_HEAP_GROWN) < profile->events.len;
    struct heap_use use = {
        .sites = {.profile = profile},
        .is_estimated = bytes < profile->events.len &&
                        profile->events.items[bytes].info.flags & EVENT_ESTIMATED,
        .has_peaks = is_whole && is_complete(profile) && !selection->times.len,
        .is_some_stacks = selection->stack_passes,
        .has_history = is_whole && is_recent,
        .has_temporaries = is_recent,
        .shown = selection_time_bounds(selection),
    };
    vec_resize(&use.lives, profile->processes.len);
    struct gathering gathering = {.use = &use, .profile = profile};
    add_samples(&gathering, selection);
    vec_for_each (held, &gathering.held) {
        struct heap_row *row = &use.rows.items[held->site];
        row->peak = larger(row->peak, larger(held->highest, held->at_peak));
        row->peak_at_most = larger(row->peak_at_most, held->sum);
        row->at_peak += held->process == gathering.peak_process ? held->at_peak : 0;
    }
    vec_free(&gathering.held);
    map_free(&gathering.held_numbers);
    map_free(&gathering.process_peaks);
    finish_history(&use, profile);
    raise_peaks(&use);
    allocation_sites_tell_apart(&use.sites);
    heap_use_sort(&use, HEAP_BY_BYTES);
    return use;
}

struct heap_rest heap_row_unfreed(const struct heap_row *row) {
    struct heap_rest sum = {0};
    for (size_t end = 0; end < HEAP_END_COUNT; end++) {
        sum.bytes += row->unfreed[end].bytes;
        sum.blocks += row->unfreed[end].blocks;
        sum.seen += row->unfreed[end].seen;
    }
    return sum;
}

struct ranked_row {
    uint64_t figure;
    struct heap_row row;
};

static int compare_rows(const void *a, const void *b) {
    const struct ranked_row *first = a, *second = b;
    return COMPARE(second->figure, first->figure)
               ?: COMPARE(second->row.bytes, first->row.bytes)
                      ?: COMPARE(second->row.blocks, first->row.blocks)
                             ?: COMPARE(first->row.site, second->row.site);
}

void heap_use_sort(struct heap_use *use, enum heap_order order) {
    AUTO_VEC VEC(struct ranked_row) ranked = {0};
    vec_for_each (row, &use->rows) {
        const uint64_t figures[] = {
            [HEAP_BY_BYTES] = row->bytes,
            [HEAP_BY_BLOCKS] = row->blocks,
            [HEAP_BY_TEMPORARY] = row->temporary_blocks,
            [HEAP_BY_PEAK] = row->peak,
            [HEAP_BY_AT_PEAK] = row->at_peak,
            [HEAP_BY_UNFREED] = heap_row_unfreed(row).bytes,
        };
        vec_push(&ranked, (struct ranked_row){.figure = figures[order], .row = *row});
    }
    vec_sort(&ranked, compare_rows);
    for (size_t i = 0; i < ranked.len; i++)
        use->rows.items[i] = ranked.items[i].row;
}

static uint64_t not_negative(uint64_t sum) {
    return (int64_t)sum < 0 ? 0 : sum;
}

/* The changes are in time order. Those of one time count together. What a process still had at its
 * end is known, so what it had at the start is too, even where a session has dropped its early
 * parts. */
static uint64_t follow(const struct heap_use *use, const struct heap_change *changes, size_t length,
                       struct time_range range, struct live_step *steps, size_t count) {
    uint64_t live = 0;
    for (size_t i = 0; i < length; i++)
        live -= use->lives.items[changes[i].process].has_end ? (uint64_t)changes[i].bytes : 0;
    live = not_negative(live);
    size_t next = 0;
    for (; next < length && changes[next].time < range.from; next++)
        live += (uint64_t)changes[next].bytes;
    for (size_t step = 0; step < count; step++) {
        uint64_t end = step + 1 == count
                           ? range.to
                           : range.from + (range.to - range.from) / count * (step + 1);
        steps[step] = (struct live_step){.least = not_negative(live), .most = not_negative(live)};
        for (; next < length && changes[next].time <= end; next++) {
            const struct heap_change *change = &changes[next];
            if (change->is_end && (change->time >= range.to ||
                                   use->lives.items[change->process].end == HEAP_END_RUNNING))
                continue;
            live += (uint64_t)change->bytes;
            if (next + 1 < length && !compare_times(change, change + 1))
                continue;
            uint64_t now = not_negative(live);
            steps[step].least = now < steps[step].least ? now : steps[step].least;
            steps[step].most = larger(steps[step].most, now);
        }
    }
    return not_negative(live);
}

uint64_t heap_live_steps(const struct heap_use *use, const struct heap_row *row,
                         struct time_range range, struct live_step *steps, size_t count) {
    if (!use->changes.len)
        return follow(use, NULL, 0, range, steps, count);
    if (row)
        return follow(use, use->changes.items + row->first_change, row->change_count, range, steps,
                      count);
    AUTO_FREE struct heap_change *all =
        memory_copy(use->changes.items, use->changes.len * sizeof *all);
    qsort(all, use->changes.len, sizeof *all, compare_times);
    return follow(use, all, use->changes.len, range, steps, count);
}

void heap_use_free(struct heap_use *use) {
    allocation_sites_free(&use->sites);
    vec_free(&use->rows);
    vec_free(&use->changes);
    vec_free(&use->lives);
}
