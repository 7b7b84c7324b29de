#include "profile/profile.h"

#include "base/text.h"
#include "profile/frames.h"

#include <math.h>

enum {
    /* For frames, stacks, threads and chains, whose numbers must fit 32 bits with room to spare. */
    PART_LIMIT = 1 << 30
};

struct profile *profile_new(void) {
    struct profile *profile = memory_new(1, sizeof *profile);
    intern(&profile->strings, "");
    vec_resize(&profile->stacks, STACK_END_COUNT);
    return profile;
}

static void samples_free(struct samples *samples) {
    free(samples->time);
    free(samples->thread);
    free(samples->stack);
    free(samples->cpu);
    free(samples->event);
    free(samples->weight);
    *samples = (struct samples){0};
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
    map_free(&profile->function_numbers);
    map_free(&profile->place_numbers);
    free(profile);
}

static struct error *add_events(struct profile *profile, struct input *input) {
    for (size_t i = 0; i < input->recording->events.len; i++) {
        const struct event_info *info = &input->recording->events.items[i];
        size_t number = 0;
        while (number < profile->events.len &&
               (strcmp(profile->events.items[number].info.name, info->name) != 0 ||
                profile->events.items[number].info.unit != info->unit))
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
        vec_push(&profile->processes, (struct profile_process){(uint32_t)profile->inputs.len - 1,
                                                               process->pid, process->name});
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

/* What to add to a recording's numbers to get the profile's. Roots keep theirs. */
struct shift {
    uint32_t thread, frame, stack;
};

static void add_stacks(struct profile *profile, struct recording *recording, struct shift shift) {
    vec_reserve(&profile->stacks, recording->stacks.len);
    for (size_t i = STACK_END_COUNT; i < recording->stacks.len; i++) {
        struct recorded_stack stack = recording->stacks.items[i];
        stack.parent += stack_is_root(stack.parent) ? 0 : shift.stack;
        stack.frame += shift.frame;
        profile->stacks.items[profile->stacks.len++] = stack;
    }
    vec_free(&recording->stacks);
}

static uint64_t *spell_out_weights(const struct profile *profile) {
    uint64_t *weights = memory_new(profile->samples.len + 1, sizeof *weights);
    for (size_t i = 0; i < profile->samples.len; i++)
        weights[i] = profile_sample_weight(profile, i);
    return weights;
}

static bool needs_weights(const struct profile *profile, const struct input *input) {
    const struct recording *recording = input->recording;
    for (size_t i = 0; i < recording->events.len; i++)
        if (recording->events.items[i].period !=
            profile->events.items[input->events[i]].info.period)
            return true;
    return recording->samples.weight != NULL;
}

static void append_samples(struct profile *profile, const struct input *input, struct shift shift) {
    struct samples *to = &profile->samples;
    const struct samples *from = &input->recording->samples;
    if (!to->weight && needs_weights(profile, input))
        to->weight = spell_out_weights(profile);
    to->cap = to->len + from->len + 1;
    to->time = memory_resize(to->time, to->cap, sizeof *to->time);
    to->thread = memory_resize(to->thread, to->cap, sizeof *to->thread);
    to->stack = memory_resize(to->stack, to->cap, sizeof *to->stack);
    to->cpu = memory_resize(to->cpu, to->cap, sizeof *to->cpu);
    to->event = memory_resize(to->event, to->cap, sizeof *to->event);
    if (to->weight)
        to->weight = memory_resize(to->weight, to->cap, sizeof *to->weight);
    for (size_t i = 0; i < from->len; i++, to->len++) {
        to->time[to->len] = from->time[i];
        to->thread[to->len] = from->thread[i] + shift.thread;
        to->stack[to->len] = from->stack[i] + shift.stack;
        to->cpu[to->len] = from->cpu[i];
        to->event[to->len] = input->events[from->event[i]];
        if (to->weight)
            to->weight[to->len] = recording_sample_weight(input->recording, i);
    }
}

static void add_samples(struct profile *profile, struct input *input, struct shift shift) {
    struct recording *recording = input->recording;
    input->first_sample = profile->samples.len;
    input->sample_count = recording->samples.len;
    if (profile->inputs.len == 1 && profile->events.len == recording->events.len) {
        profile->samples = recording->samples;
        recording->samples = (struct samples){0};
    } else {
        append_samples(profile, input, shift);
        samples_free(&recording->samples);
    }
    for (size_t i = input->first_sample; i < profile->samples.len; i++) {
        profile->events.items[profile->samples.event[i]].samples++;
        while (profile->cpu_names.len <= profile->samples.cpu[i]) {
            AUTO_FREE char *name = string_format("CPU %zu", profile->cpu_names.len);
            vec_push(&profile->cpu_names, arena_string(&recording->arena, name));
        }
    }
}

static void scale_shared_events(struct profile *profile, const struct input *input) {
    struct samples *samples = &profile->samples;
    for (size_t index = 0; index < input->recording->events.len; index++) {
        double scale = input_event_scale(input, index);
        if (scale == 1)
            continue;
        profile->events.items[input->events[index]].scaled = true;
        if (!samples->weight)
            samples->weight = spell_out_weights(profile);
        for (size_t i = input->first_sample; i < samples->len; i++)
            if (samples->event[i] == input->events[index])
                samples->weight[i] = (uint64_t)fmin((double)samples->weight[i] * scale + 0.5, 1e19);
    }
}

static bool fits(const struct profile *profile, const struct recording *recording) {
    uint64_t places = profile->chains.len + recording->frames.len;
    vec_for_each (module, &recording->modules)
        for (size_t i = 0; module->names && i < module->names->offsets.len; i++)
            places += module->names->offsets.items[i].place_count;
    return places < PART_LIMIT && profile->frames.len + recording->frames.len < PART_LIMIT &&
           profile->stacks.len + recording->stacks.len < PART_LIMIT &&
           profile->threads.len + recording->threads.len < PART_LIMIT;
}

struct error *profile_add(struct profile *profile, struct recording *recording, const char *path) {
    vec_push(&profile->inputs, (struct input){arena_string(&recording->arena, path), recording});
    struct input *input = vec_last(&profile->inputs);
    input->host = intern(&profile->hosts, recording->run.host);
    if (!fits(profile, recording))
        return error_hint(error_new("more than %d stacks, frames or threads", PART_LIMIT),
                          "fewer files at a time");
    struct error *err = add_events(profile, input);
    if (err)
        return err;
    struct shift shift = {
        .thread = (uint32_t)profile->threads.len,
        .frame = (uint32_t)profile->frames.len,
        .stack = (uint32_t)profile->stacks.len - STACK_END_COUNT,
    };
    input->thread_shift = shift.thread;
    input->frame_shift = shift.frame;
    input->stack_shift = shift.stack;
    input->module_shift = (uint32_t)profile->modules.len;
    add_threads(profile, recording);
    profile_add_frames(profile, recording);
    add_stacks(profile, recording, shift);
    add_samples(profile, input, shift);
    scale_shared_events(profile, input);
    return NULL;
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
