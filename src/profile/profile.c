#include "profile/profile.h"

#include "base/text.h"
#include "profile/frames.h"
#include "profile/machinery.h"
#include "profile/modules.h"
#include "profile/regions.h"
#include "profile/teams.h"
#include "recording/earlier.h"
#include "recording/record_type.h"

#include <math.h>
#include <sys/param.h>

enum {
    /* For frames, stacks, threads and chains, whose numbers must fit 32 bits with room to spare. */
    PART_LIMIT = 1 << 30
};

struct profile *profile_new(void) {
    struct profile *profile = memory_new(1, sizeof *profile);
    intern(&profile->strings, "");
    vec_resize(&profile->stacks, STACK_END_COUNT);
    profile->indexed_stacks = STACK_END_COUNT;
    return profile;
}

static void free_merging(struct profile *profile) {
    map_free(&profile->module_numbers);
    dict_free(&profile->attachment_numbers);
    map_free(&profile->first_namesakes);
    dict_free(&profile->function_numbers);
    map_free(&profile->place_numbers);
    map_free(&profile->frame_numbers);
    stack_ids_free(&profile->stack_numbers);
    vec_for_each (rows, &profile->summed_rows)
        vec_free(rows);
    vec_free(&profile->summed_rows);
}

void profile_finish(struct profile *profile) {
    free_merging(profile);
    profile->traits =
        profile->traits ?: memory_new(profile->functions.len, sizeof *profile->traits);
}

void profile_free(struct profile *profile) {
    if (!profile)
        return;
    vec_for_each (input, &profile->inputs)
        recording_free(input->recording);
    vec_free(&profile->inputs);
    vec_free(&profile->events);
    vec_free(&profile->processes);
    vec_free(&profile->threads);
    vec_free(&profile->modules);
    vec_free(&profile->functions);
    vec_free(&profile->places);
    vec_free(&profile->chains);
    vec_free(&profile->frames);
    vec_free(&profile->stacks);
    samples_free(&profile->samples);
    interner_free(&profile->strings);
    interner_free(&profile->hosts);
    vec_free(&profile->cpu_names);
    vec_free(&profile->own_patterns);
    free(profile->traits);
    free(profile->own_stacks);
    regions_free(profile->regions);
    free_merging(profile);
    free(profile);
}

static struct error *add_events(struct profile *profile, struct input *input) {
    for (size_t i = 0; i < input->recording->events.len; i++) {
        const struct event_info *info = &input->recording->events.items[i];
        size_t number = 0;
        while (number < profile->events.len &&
               (strcmp(profile->events.items[number].info.name, info->name) != 0 ||
                profile->events.items[number].info.unit != info->unit ||
                profile->events.items[number].info.role != info->role))
            number++;
        if (number == EVENT_LIMIT)
            return error_new("the files hold more than %d different events", EVENT_LIMIT);
        if (number == profile->events.len)
            vec_push(&profile->events, (struct profile_event){.info = *info});
        struct profile_event *event = &profile->events.items[number];
        event->info.flags |= info->flags;
        event->mixed_rates |=
            event->info.frequency != info->frequency || event->info.period != info->period;
        input->events[i] = (uint8_t)number;
    }
    return NULL;
}

static void add_threads(struct profile *profile, const struct recording *recording) {
    uint32_t first_process = (uint32_t)profile->processes.len;
    vec_for_each (process, &recording->processes)
        vec_push(&profile->processes,
                 (struct profile_process){(uint32_t)profile->inputs.len - 1, process->pid,
                                          process->name, process->program, process});
    size_t first = profile->threads.len;
    vec_resize(&profile->threads, first + recording->threads.len);
    AUTO(map_free) struct map latest = {0};
    for (size_t i = recording->threads.len; i-- > 0;) {
        const struct thread_info *thread = &recording->threads.items[i];
        bool added;
        struct map_entry *entry =
            map_insert(&latest, map_pair((uint32_t)thread->process, (uint32_t)thread->tid), &added);
        if (added)
            entry->value = first + i;
        profile->threads.items[first + i] = (struct profile_thread){
            .process = first_process + (uint32_t)thread->process,
            .latest = (uint32_t)entry->value,
            .name = intern(&profile->strings, thread->name),
            .tid = thread->tid,
        };
    }
}

static void index_stacks(struct profile *profile) {
    for (; profile->indexed_stacks < profile->stacks.len; profile->indexed_stacks++) {
        struct recorded_stack stack = profile->stacks.items[profile->indexed_stacks];
        uint32_t number = (uint32_t)profile->indexed_stacks;
        if (stack_ids_find_or_add(&profile->stack_numbers, stack.parent, stack.frame, number) !=
            number)
            stack_ids_pass_over(&profile->stack_numbers);
    }
}

uint32_t profile_stack_below(struct profile *profile, uint32_t parent, uint32_t frame) {
    index_stacks(profile);
    uint32_t next = (uint32_t)profile->stacks.len;
    uint32_t stack = stack_ids_find_or_add(&profile->stack_numbers, parent, frame, next);
    if (stack == next)
        vec_push(&profile->stacks, (struct recorded_stack){.parent = parent, .frame = frame});
    profile->indexed_stacks = profile->stacks.len;
    return stack;
}

/* By stack of the recording: the profile's number for it. The caller frees them. */
static uint32_t *add_stacks(struct profile *profile, const struct recording *recording,
                            const uint32_t *frames, bool share) {
    uint32_t *numbers = memory_new(recording->stacks.len, sizeof *numbers);
    if (share)
        index_stacks(profile);
    for (uint32_t i = 0; i < recording->stacks.len; i++) {
        if (stack_is_root(i)) {
            numbers[i] = i;
            continue;
        }
        struct recorded_stack stack = recording->stacks.items[i];
        stack = (struct recorded_stack){numbers[stack.parent], frames[stack.frame]};
        uint32_t next = (uint32_t)profile->stacks.len;
        numbers[i] =
            share ? stack_ids_find_or_add(&profile->stack_numbers, stack.parent, stack.frame, next)
                  : next;
        if (numbers[i] == next)
            vec_push(&profile->stacks, stack);
    }
    if (share)
        profile->indexed_stacks = profile->stacks.len;
    return numbers;
}

static void spell_out_weights(struct profile *profile) {
    struct samples *samples = &profile->samples;
    if (samples->weight)
        return;
    samples_add_columns(samples, SAMPLES_WEIGHT);
    for (size_t i = 0; i < samples->len; i++)
        samples->weight[i] = profile->events.items[samples->event[i]].info.period;
}

static bool needs_weights(const struct profile *profile, const struct input *input) {
    const struct recording *recording = input->recording;
    for (size_t i = 0; i < recording->events.len; i++)
        if (recording->events.items[i].period !=
            profile->events.items[input->events[i]].info.period)
            return true;
    return recording->samples.weight != NULL;
}

static void append_samples(struct profile *profile, const struct input *input,
                           const uint32_t *stacks) {
    struct samples *to = &profile->samples;
    const struct samples *from = &input->recording->samples;
    if (needs_weights(profile, input))
        spell_out_weights(profile);
    samples_add_columns(to, (from->time ? SAMPLES_TIME : 0) | (from->cpu ? SAMPLES_CPU : 0) |
                                (from->count ? SAMPLES_COUNT : 0) |
                                (from->labels ? SAMPLES_LABELS : 0));
    samples_reserve(to, from->len);
    for (size_t i = 0; i < from->len; i++, to->len++) {
        to->thread[to->len] = from->thread[i] + input->thread_shift;
        to->stack[to->len] = stacks[from->stack[i]];
        to->event[to->len] = input->events[from->event[i]];
        if (to->time)
            to->time[to->len] = from->time ? from->time[i] : 0;
        if (to->cpu)
            to->cpu[to->len] = from->cpu ? from->cpu[i] : 0;
        if (to->weight)
            to->weight[to->len] = recording_sample_weight(input->recording, i);
        if (to->count)
            to->count[to->len] = samples_count(from, i);
        if (to->labels)
            to->labels[to->len] = samples_labels(from, i);
    }
}

#define SWAP(a, b)                                                                                 \
    ({                                                                                             \
        __typeof__(a) first_ = (a);                                                                \
        (a) = (b);                                                                                 \
        (b) = first_;                                                                              \
    })

/* The first input's numbers are the profile's, so its stacks and samples are taken as they are. */
static void add_stacks_and_samples(struct profile *profile, struct input *input,
                                   struct renumbering *numbers, bool share) {
    struct recording *recording = input->recording;
    input->first_sample = profile->samples.len;
    input->sample_count = recording->samples.len;
    if (profile->inputs.len == 1 && profile->events.len == recording->events.len) {
        SWAP(profile->samples, recording->samples);
        SWAP(profile->stacks.items, recording->stacks.items);
        profile->stacks.len = profile->stacks.cap = recording->stacks.len;
    } else {
        uint32_t *stacks = add_stacks(profile, recording, numbers->ids[ID_FRAME].items, share);
        numbers->ids[ID_STACK] = (u32_vec){.items = stacks, .len = recording->stacks.len};
        append_samples(profile, input, stacks);
    }
    vec_free(&recording->stacks);
    samples_free(&recording->samples);
}

static void count_samples(struct profile *profile, const struct input *input) {
    const struct samples *samples = &profile->samples;
    size_t cpus = input->sample_count > 0;
    for (size_t i = input->first_sample; i < samples->len; i++) {
        profile->events.items[samples->event[i]].samples += samples_count(samples, i);
        if (samples->cpu && samples->cpu[i] >= cpus)
            cpus = samples->cpu[i] + 1U;
    }
    while (profile->cpu_names.len < cpus) {
        AUTO_FREE char *name = string_format("CPU %zu", profile->cpu_names.len);
        vec_push(&profile->cpu_names, arena_string(&input->recording->arena, name));
    }
}

static void scale_shared_events(struct profile *profile, const struct input *input) {
    struct samples *samples = &profile->samples;
    for (size_t index = 0; index < input->recording->events.len; index++) {
        double scale = input_event_scale(input, index);
        if (scale == 1)
            continue;
        profile->events.items[input->events[index]].scaled = true;
        spell_out_weights(profile);
        for (size_t i = input->first_sample; i < samples->len; i++)
            if (samples->event[i] == input->events[index])
                samples->weight[i] = (uint64_t)fmin((double)samples->weight[i] * scale + 0.5, 1e19);
    }
}

static double squared_weights(const struct input *input, size_t index) {
    const struct recording *recording = input->recording;
    double scale = input_event_scale(input, index), weight = (double)input->totals[index].weight;
    double excess =
        index < recording->weight_excess.len ? recording->weight_excess.items[index] : 0;
    return scale * ((double)recording->events.items[index].period * weight + scale * excess);
}

uint64_t event_effective_samples(const struct profile_event *event, struct amount amount) {
    double typical = event_typical_weight(event);
    if (event_is_summed(&event->info) || typical <= 0)
        return amount.samples;
    double effective = fmax(round((double)amount.weight / typical), 1);
    return effective < (double)amount.samples ? (uint64_t)effective : amount.samples;
}

static void add_totals(struct profile *profile, struct input *input) {
    struct amount sums[EVENT_LIMIT] = {0};
    for (size_t i = input->first_sample; i < profile->samples.len; i++) {
        sums[profile->samples.event[i]].weight += profile_sample_weight(profile, i);
        sums[profile->samples.event[i]].samples += samples_count(&profile->samples, i);
    }
    struct recording *recording = input->recording;
    input->totals = arena_new(&recording->arena, recording->events.len * sizeof *input->totals);
    for (size_t i = 0; i < recording->events.len; i++) {
        input->totals[i] = sums[input->events[i]];
        struct profile_event *event = &profile->events.items[input->events[i]];
        event->weight += (double)input->totals[i].weight;
        event->squared_weights += squared_weights(input, i);
    }
}

/* Adds the last input's rows to earlier ones, and keeps only those that have no like. */
static void sum_into_earlier_rows(struct profile *profile, struct input *input) {
    struct samples *samples = &profile->samples;
    spell_out_weights(profile);
    samples_add_columns(samples, SAMPLES_COUNT);
    vec_resize(&profile->summed_rows, profile->events.len);
    size_t kept = input->first_sample;
    for (size_t i = kept; i < samples->len; i++) {
        u32_vec *rows = &profile->summed_rows.items[samples->event[i]];
        if (samples->stack[i] >= rows->len)
            vec_resize(rows, profile->stacks.len);
        uint32_t *row = &rows->items[samples->stack[i]];
        if (*row && samples->count[i] <= UINT32_MAX - samples->count[*row - 1]) {
            samples->count[*row - 1] += samples->count[i];
            samples->weight[*row - 1] += samples->weight[i];
        } else {
            samples_move_row(samples, i, kept++);
            *row = (uint32_t)kept;
        }
    }
    samples->len = kept;
    input->sample_count = kept - input->first_sample;
}

static bool fits(const struct profile *profile, const struct recording *recording) {
    uint64_t places = profile->chains.len + recording->frames.len;
    vec_for_each (module, &recording->modules)
        for (size_t i = 0; module->names && i < module->names->offsets.len; i++)
            places += module->names->offsets.items[i].place_count;
    return places < PART_LIMIT &&
           (uint64_t)profile->samples.len + recording->samples.len < UINT32_MAX &&
           profile->frames.len + recording->frames.len < PART_LIMIT &&
           profile->stacks.len + recording->stacks.len < PART_LIMIT &&
           profile->threads.len + recording->threads.len < PART_LIMIT;
}

struct error *profile_add(struct profile *profile, struct recording *recording, const char *path) {
    vec_push(&profile->inputs, (struct input){arena_string(&recording->arena, path), recording});
    struct input *input = vec_last(&profile->inputs);
    input->host = intern(&profile->hosts, recording->run.host);
    recording_move_late_samples(recording);
    if (!fits(profile, recording))
        return error_hint(error_new("more than %d stacks, frames or threads, or %u samples",
                                    PART_LIMIT, UINT32_MAX),
                          "fewer files at a time");
    struct error *err = add_events(profile, input);
    if (err)
        return err;
    profile->file_bytes += recording->file_size;
    input->thread_shift = (uint32_t)profile->threads.len;
    bool share = profile->inputs.len > 1 && !recording->accesses.len && !recording->lookaheads.len;
    add_threads(profile, recording);
    bool has_teams = false;
    vec_for_each (module, &recording->modules)
        has_teams |= module_runs_teams(module);
    uint32_t *modules = profile_add_modules(profile, share);
    AUTO(renumbering_free)
    struct renumbering numbers = {
        .ids[ID_MODULE] = {.items = modules, .len = recording->modules.len},
        .ids[ID_FRAME] = {.items = profile_add_frames(profile, modules, share),
                          .len = recording->frames.len},
    };
    if (!profile->keeps_machinery)
        machinery_fold(profile, recording, numbers.ids[ID_FRAME].items);
    vec_free(&recording->frames);
    profile_keep_modules(profile, modules);
    bool is_summed = recording->samples.count && !recording->samples.labels;
    add_stacks_and_samples(profile, input, &numbers, share);
    recording_renumber(recording, &numbers);
    if (has_teams)
        profile_join_workers(profile, input);
    profile_show_locks(profile, input);
    count_samples(profile, input);
    scale_shared_events(profile, input);
    add_totals(profile, input);
    /* Such samples were read one by one only for the sake of joining. */
    is_summed |= has_teams && recording->events.len == 1 && !recording->accesses.len &&
                 !profile->samples.labels;
    if (profile->sums_inputs && is_summed)
        sum_into_earlier_rows(profile, input);
    return NULL;
}

void profile_align_ranks(struct profile *profile, bool have_moved) {
    uint64_t first_start = UINT64_MAX, last_start = 0, longest = 0;
    vec_for_each (input, &profile->inputs) {
        uint64_t start = recording_time_of_day(input->recording, 0);
        if (!start || !input->recording->run.rank)
            return;
        first_start = MIN(first_start, start);
        last_start = MAX(last_start, start);
        longest = MAX(longest, input->recording->usage.duration_ns);
    }
    profile->shares_timeline = profile->inputs.len > 1 && last_start - first_start < longest;
    if (profile->shares_timeline)
        profile_move_inputs(profile, first_start, have_moved);
}

void profile_move_inputs(struct profile *profile, uint64_t first_start, bool have_moved) {
    vec_for_each (input, &profile->inputs) {
        input->start_ns = recording_time_of_day(input->recording, 0) - first_start;
        for (size_t i = 0; !have_moved && profile->samples.time && i < input->sample_count; i++)
            profile->samples.time[input->first_sample + i] += input->start_ns;
        vec_for_each (span, &input->recording->spans)
            span->start += have_moved ? 0 : input->start_ns;
    }
}

uint64_t input_length(const struct input *input, const time_range_vec *times) {
    return time_ranges_length(times, input->start_ns + input->recording->usage.duration_ns) -
           time_ranges_length(times, input->start_ns);
}

struct amount profile_event_total(const struct profile *profile, uint8_t event) {
    struct amount total = {0};
    vec_for_each (input, &profile->inputs) {
        size_t index = input_event_index(input, event);
        if (index < input->recording->events.len) {
            total.weight += input->totals[index].weight;
            total.samples += input->totals[index].samples;
        }
    }
    return total;
}

uint8_t *profile_stack_ends(const struct profile *profile) {
    uint8_t *ends = memory_new(profile->stacks.len, sizeof *ends);
    for (uint32_t i = 0; i < profile->stacks.len; i++)
        ends[i] = stack_is_root(i) ? (uint8_t)i : ends[profile->stacks.items[i].parent];
    return ends;
}

void input_add_word(const struct input *input, struct buffer *command) {
    buffer_add_text(command, *input->path == '-' ? " ./" : " ");
    text_add_shell_word(command, input->path);
}
