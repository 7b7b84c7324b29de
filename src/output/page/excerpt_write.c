#include "analysis/loops/sampled.h"
#include "analysis/memory/lookaheads.h"
#include "analysis/waits/peers.h"
#include "base/file.h"
#include "base/text.h"
#include "output/page/excerpt.h"
#include "recording/data_labels.h"
#include "recording/writer.h"
#include "symbols/find/advice.h"

#include <math.h>

#define NO_FRAME UINT32_MAX

enum {
    FINEST_STEP_NS = 1000,
    STEP_GROWTH = 10,
    LEAST_STEPS = 100,
    REGION_LIMIT = 2000000,
    LENGTH_BITS = 64,
};

/* Samples that became one. They keep the time of the first. */
struct merged_row {
    uint32_t sample, count;
    uint64_t weight;
};

/* A frame of the profile, or a module that holds data, on its way to a module of the excerpt. */
struct used_frame {
    struct profile_frame at;
    uint32_t frame; /* or NO_FRAME */
    /* Merged inputs can have different code at one offset of one module, as a JIT makes it. The
     * second such frame goes into a second copy of the module, and so on. */
    uint32_t copy;
};

struct excerpt_writer {
    const struct profile *profile;
    const struct selection *selection;
    uint64_t step_ns;
    bool merges[EVENT_LIMIT]; /* by event: its samples are written from `merged` */
    VEC(struct merged_row) merged;
    size_t next_merged;
    uint64_t shortest_wait_ns; /* of those that keep their spans */
    size_t *regions_passed;    /* by kind: the instances of earlier inputs. NULL if none are kept */
    bool has_too_many_regions;
    bool *thread_is_kept, *process_is_kept;
    struct sampled_loops loops;

    /* Of the input that is being written. */
    const struct input *input;
    struct writer *writer;
    u32_vec stacks; /* callers first */
    VEC(struct used_frame) frames;
    VEC(const struct recorded_module *) modules;
    uint32_t *stack_ids, *frame_ids, *module_ids; /* by the profile's number: 1 + its id, or 0 */
    access_vec accesses;                          /* `sample` is the index of the original */
    VEC(const struct burst *) bursts;
    VEC(const struct lookahead *) lookaheads;
    u32_vec label_ids; /* by the input's number; 0 until it is written */
};

static void excerpt_writer_free(struct excerpt_writer *out) {
    void *blocks[] = {out->merged.items, out->thread_is_kept, out->process_is_kept,
                      out->stacks.items, out->frames.items,   out->modules.items,
                      out->stack_ids,    out->frame_ids,      out->module_ids,
                      out->bursts.items, out->accesses.items, out->label_ids.items};
    free(out->regions_passed);
    sampled_loops_free(&out->loops);
    vec_free(&out->lookaheads);
    for (size_t i = 0; i < ARRAY_LEN(blocks); i++)
        free(blocks[i]);
}

/* Samples of different instances stay apart, so that each keeps a time within its own. */
static uint64_t place_among_regions(const struct excerpt_writer *out, size_t sample) {
    const struct regions *regions = out->profile->regions;
    return out->regions_passed ? map_pair(regions->innermost[sample], regions->setting[sample]) : 0;
}

static bool have_one_row(const struct excerpt_writer *out, size_t one, size_t other) {
    const struct samples *samples = &out->profile->samples;
    return samples->stack[one] == samples->stack[other] &&
           samples->thread[one] == samples->thread[other] &&
           samples->event[one] == samples->event[other] &&
           place_among_regions(out, one) == place_among_regions(out, other) &&
           samples_labels(samples, one) == samples_labels(samples, other) &&
           samples->time[one] / out->step_ns == samples->time[other] / out->step_ns;
}

/* False if that takes more than `limit` rows. */
static bool merge_within_steps(struct excerpt_writer *out, size_t limit) {
    const struct samples *samples = &out->profile->samples;
    AUTO(map_free) struct map rows = {0};
    out->merged.len = 0;
    for (size_t i = 0; i < samples->len && out->merged.len <= limit; i++) {
        if (!out->merges[samples->event[i]] || !selection_filter_passes(out->selection, i))
            continue;
        uint64_t tick = samples->time[i] / out->step_ns * (EVENT_LIMIT + 1) + samples->event[i];
        uint64_t key = hash_u64(map_pair(samples->stack[i], samples->thread[i]) ^ hash_u64(tick) ^
                                place_among_regions(out, i) * 31);
        bool added;
        struct map_entry *entry = map_insert(&rows, key >> 1, &added);
        const struct merged_row *known = added ? NULL : &out->merged.items[entry->value];
        if (!known || !have_one_row(out, i, known->sample) ||
            known->count > UINT32_MAX - samples_count(samples, i)) {
            entry->value = out->merged.len;
            vec_push(&out->merged, (struct merged_row){.sample = (uint32_t)i});
        }
        out->merged.items[entry->value].count += samples_count(samples, i);
        out->merged.items[entry->value].weight += profile_sample_weight(out->profile, i);
    }
    return out->merged.len <= limit;
}

/* An access belongs to one sample, and a peak of the heap is no sum. */
static bool may_merge(const struct event_info *event) {
    return !(event->flags & EVENT_ANY_ADDRESSES) && !event_is_of_heap(event);
}

static void merge_samples(struct excerpt_writer *out, size_t limit) {
    const struct profile *profile = out->profile;
    for (size_t event = 0; event < profile->events.len; event++)
        out->merges[event] = !limit || may_merge(&profile->events.items[event].info);
    uint64_t last_ns = 0;
    size_t count = 0;
    for (size_t i = 0; i < profile->samples.len; i++) {
        last_ns = profile->samples.time[i] > last_ns ? profile->samples.time[i] : last_ns;
        count +=
            out->merges[profile->samples.event[i]] && selection_filter_passes(out->selection, i);
    }
    out->step_ns = limit ? FINEST_STEP_NS : TIME_NO_END;
    if (limit && count <= limit) {
        memset(out->merges, false, sizeof out->merges);
        return;
    }
    /* Finer steps than the mean distance between rows could not reach the limit. */
    uint64_t coarsest = last_ns / LEAST_STEPS / STEP_GROWTH;
    while (limit && out->step_ns <= coarsest && out->step_ns < last_ns / count)
        out->step_ns *= STEP_GROWTH;
    while (!merge_within_steps(out, out->step_ns <= coarsest ? limit : SIZE_MAX))
        out->step_ns *= STEP_GROWTH;
}

static bool keeps(const struct excerpt_writer *out, size_t sample) {
    return selection_filter_passes(out->selection, sample);
}

static bool keeps_span(const struct excerpt_writer *out, const struct input *input,
                       const struct time_span *span) {
    const struct selection *selection = out->selection;
    if (out->step_ns == TIME_NO_END || span->kind == SPAN_LOCK_BLOCK)
        return out->step_ns != TIME_NO_END;
    return (span->kind == SPAN_SHORT_WAITS ||
            (span->kind == SPAN_WAIT && span->duration >= out->shortest_wait_ns &&
             (!selection->stack_passes || selection->stack_passes[span->stack]))) &&
           (!selection->thread_passes ||
            selection->thread_passes[span->thread + input->thread_shift]) &&
           time_ranges_overlap(&selection->times, time_range_from(span->start, span->duration));
}

/* Keeps the longest waits, by powers of two, as far as they fit. */
static void limit_spans(struct excerpt_writer *out, size_t limit) {
    size_t counts[LENGTH_BITS] = {0}, kept = 0;
    vec_for_each (input, &out->profile->inputs)
        vec_for_each (span, &input->recording->spans)
            if (span->kind == SPAN_WAIT && keeps_span(out, input, span))
                counts[LENGTH_BITS - 1 - __builtin_clzll(span->duration | 1)]++;
    for (size_t bit = LENGTH_BITS - 1; bit-- && !out->shortest_wait_ns;)
        if ((kept += counts[bit]) > limit)
            out->shortest_wait_ns = UINT64_C(2) << bit;
}

static void find_kept_threads(struct excerpt_writer *out) {
    const struct profile *profile = out->profile;
    out->thread_is_kept = memory_new(profile->threads.len, sizeof *out->thread_is_kept);
    out->process_is_kept = memory_new(profile->processes.len, sizeof *out->process_is_kept);
    for (size_t i = 0; i < profile->samples.len; i++) {
        const struct profile_thread *thread = &profile->threads.items[profile->samples.thread[i]];
        if (keeps(out, i))
            out->thread_is_kept[thread->latest] = out->process_is_kept[thread->process] = true;
    }
}

/* Every thread and process keeps its number, but those without samples have no names. */
static void write_facts(const struct excerpt_writer *out, size_t first_process) {
    const struct recording *recording = out->input->recording;
    writer_run(out->writer, &recording->run);
    vec_for_each (event, &recording->events)
        writer_event(out->writer, event);
    vec_for_each (reading, &recording->clock)
        writer_clock(out->writer, *reading);
    vec_for_each (note, &recording->notes)
        writer_note(out->writer, note);
    for (size_t i = 0; i < recording->processes.len; i++) {
        const struct process_info *process = &recording->processes.items[i];
        struct process_info nameless = {.pid = process->pid, .name = "", .program = ""};
        writer_process(out->writer, out->process_is_kept[first_process + i] ? process : &nameless);
    }
    for (size_t i = 0; i < recording->threads.len; i++) {
        struct thread_info thread = recording->threads.items[i];
        if (!out->thread_is_kept[out->profile->threads.items[out->input->thread_shift + i].latest])
            thread.name = "";
        writer_thread(out->writer, &thread);
    }
    writer_wait_totals(out->writer, &recording->wait_totals);
    writer_usage(out->writer, &recording->usage);
    if (recording->complete)
        writer_end(out->writer, &recording->end);
}

static void use_frame(struct excerpt_writer *out, uint32_t frame) {
    if (!out->frame_ids[frame])
        vec_push(&out->frames, (struct used_frame){out->profile->frames.items[frame], frame});
    out->frame_ids[frame] = 1;
}

static void use_stack(struct excerpt_writer *out, uint32_t stack) {
    size_t first = out->stacks.len;
    for (; !stack_is_root(stack) && !out->stack_ids[stack];
         stack = out->profile->stacks.items[stack].parent) {
        out->stack_ids[stack] = 1;
        vec_push(&out->stacks, stack);
        use_frame(out, out->profile->stacks.items[stack].frame);
    }
    for (size_t last = out->stacks.len; first + 1 < last--; first++) {
        stack = out->stacks.items[first];
        out->stacks.items[first] = out->stacks.items[last];
        out->stacks.items[last] = stack;
    }
}

static void use_access(struct excerpt_writer *out, const struct access *original) {
    const struct input *input = out->input;
    struct access access = *original;
    access.sample = (size_t)(original - input->recording->accesses.items);
    use_frame(out, access.code);
    if (access.holder.kind == HOLDER_HEAP)
        use_stack(out, access.holder.owner);
    if (access.holder.kind == HOLDER_GLOBAL) {
        if (!out->module_ids[access.holder.owner])
            vec_push(&out->frames, (struct used_frame){{.module = access.holder.owner}, NO_FRAME});
        out->module_ids[access.holder.owner] = 1;
    }
    vec_push(&out->accesses, access);
}

#define INSTRUCTION_KEY(frame) KEY_NUMBERS((frame).module, (frame).offset)

/* Finds the stacks, frames and accesses of the kept samples, and the bursts on their instructions.
 */
static void find_used_parts(struct excerpt_writer *out) {
    const struct input *input = out->input;
    const struct recording *recording = input->recording;
    for (size_t i = input->first_sample; i < input->first_sample + input->sample_count; i++)
        if (keeps(out, i))
            use_stack(out, out->profile->samples.stack[i]);
    vec_for_each (span, &recording->spans)
        if (keeps_span(out, input, span))
            use_stack(out, span->stack);
    const struct profile_frame *frames = out->profile->frames.items;
    AUTO(dict_free) DICT(bool) instructions = {0};
    vec_for_each (access, &recording->accesses) {
        if (access->sample == NO_SAMPLE || !keeps(out, input->first_sample + access->sample) ||
            out->merges[out->profile->samples.event[input->first_sample + access->sample]])
            continue;
        use_access(out, access);
        dict_insert(&instructions, NULL, INSTRUCTION_KEY(frames[access->code]));
    }
    vec_for_each (burst, &recording->bursts) {
        const struct access *hits = &recording->accesses.items[burst->first_hit];
        if (!dict_find(&instructions, INSTRUCTION_KEY(frames[hits->code])))
            continue;
        vec_push(&out->bursts, burst);
        for (size_t i = 0; i < burst->hit_count; i++)
            use_access(out, &hits[i]);
    }
    AUTO_FREE size_t *samples = lookahead_samples(out->profile, input);
    vec_for_each (ahead, &recording->lookaheads) {
        size_t sample = samples[ahead - recording->lookaheads.items];
        if (sample == NO_SAMPLE || !keeps(out, sample) ||
            out->merges[out->profile->samples.event[sample]])
            continue;
        vec_push(&out->lookaheads, ahead);
        for (size_t i = 0; i < ahead->hit_count; i++)
            use_access(out, &recording->accesses.items[ahead->first_hit + i]);
    }
}

static uint32_t copy_string(const struct profile *profile, uint32_t string, struct names *names) {
    return intern(&names->strings, profile_string(profile, string));
}

/* `functions` leads from the profile's functions to those of `names`. */
static uint32_t copy_function(const struct profile *profile, uint32_t module, uint32_t number,
                              struct map *functions, struct names *names) {
    bool added;
    struct map_entry *entry = map_insert(functions, number, &added);
    if (!added)
        return (uint32_t)entry->value;
    const struct profile_function *function = &profile->functions.items[number];
    bool has_owner = function->module_name != profile->modules.items[module].name;
    vec_push(&names->functions,
             (struct named_function){
                 .name = copy_string(profile, function->plain_name, names),
                 .file = copy_string(profile, function->file, names),
                 .line = function->line,
                 .owner = has_owner ? copy_string(profile, function->module_name, names) : 0,
                 .flags = (function->unnamed ? FUNCTION_UNNAMED : 0U) |
                          (function->unoptimised ? FUNCTION_UNOPTIMISED : 0U),
                 .start = function->start,
                 .size = function->start != 0, /* a profile keeps only whether it is known */
                 .tag = function->tag,
                 .last_line = function->last_line,
                 .unit = copy_string(profile, function->unit, names),
                 .other_names = copy_string(profile, function->other_names, names),
             });
    return (uint32_t)(entry->value = names->functions.len - 1);
}

static void write_loops(const struct excerpt_writer *out, uint32_t module, uint32_t id) {
    AUTO(buffer_free) struct buffer record = {0};
    size_t last = vec_upper_bound(&out->loops.functions, module, module);
    for (; last && out->loops.functions.items[last - 1].module == module; last--) {
        record.len = 0;
        looping_code_encode(&out->loops.functions.items[last - 1], id, &record);
        writer_attachment(out->writer, RECORD_LOOPS, buffer_span(&record));
    }
}

/* One copy of one module, with its frames and their names. */
static void write_module(struct excerpt_writer *out, const struct used_frame *first,
                         const struct used_frame *end) {
    const struct profile *profile = out->profile;
    const struct recorded_module *module = profile->modules.items[first->at.module].recorded;
    uint32_t id = writer_module(out->writer, &module->info);
    out->module_ids[first->at.module] = id + 1;
    vec_push(&out->modules, module);
    AUTO(map_free) struct map functions = {0};
    struct names *names = names_new();
    names->level = module->names->level;
    names->problem =
        intern(&names->strings, interned(&module->names->strings, module->names->problem));
    for (const struct used_frame *used = first; used < end; used++) {
        if (used->frame == NO_FRAME)
            continue;
        out->frame_ids[used->frame] = 1 + writer_frame(out->writer, id, used->at.offset, 0, NULL);
        if (names->offsets.len && vec_last(&names->offsets)->offset == used->at.offset)
            continue;
        vec_push(&names->offsets,
                 (struct named_offset){used->at.offset, (uint32_t)names->places.len,
                                       used->at.place_count, used->at.spin});
        for (uint32_t level = 0; level < used->at.place_count; level++) {
            struct place place = *profile_place(profile, &used->at, level);
            place.function =
                copy_function(profile, used->at.module, place.function, &functions, names);
            place.file = copy_string(profile, place.file, names);
            vec_push(&names->places, place);
        }
    }
    writer_names(out->writer, id, names);
    write_loops(out, first->at.module, id);
    names_free(names);
}

static int by_module_and_offset(const void *a, const void *b) {
    const struct used_frame *one = a, *other = b;
    return COMPARE(map_pair(one->at.module, one->copy), map_pair(other->at.module, other->copy))
               ?: COMPARE(one->at.offset, other->at.offset)
               ?: COMPARE(one->at.first_place, other->at.first_place);
}

static void write_modules(struct excerpt_writer *out) {
    struct used_frame *frames = out->frames.items;
    vec_sort(&out->frames, by_module_and_offset);
    bool has_copies = false;
    for (size_t i = 1; i < out->frames.len; i++) {
        const struct profile_frame *at = &frames[i].at, *before = &frames[i - 1].at;
        if (at->module == before->module && at->offset == before->offset)
            frames[i].copy = frames[i - 1].copy + (at->first_place != before->first_place);
        has_copies |= frames[i].copy > 0;
    }
    if (has_copies)
        vec_sort(&out->frames, by_module_and_offset);
    for (size_t first = 0, end = 0; first < out->frames.len; first = end) {
        while (end < out->frames.len && frames[end].at.module == frames[first].at.module &&
               frames[end].copy == frames[first].copy)
            end++;
        write_module(out, frames + first, frames + end);
    }
}

static uint32_t stack_id(const struct excerpt_writer *out, uint32_t stack) {
    return stack_is_root(stack) ? stack : out->stack_ids[stack] - 1;
}

static void write_stacks(struct excerpt_writer *out) {
    vec_for_each (stack, &out->stacks) {
        struct recorded_stack step = out->profile->stacks.items[*stack];
        out->stack_ids[*stack] = 1 + writer_new_stack(out->writer, stack_id(out, step.parent),
                                                      out->frame_ids[step.frame] - 1);
    }
    vec_for_each (access, &out->accesses) {
        struct holder *holder = &access->holder;
        access->code = out->frame_ids[access->code] - 1;
        if (holder->kind == HOLDER_HEAP)
            holder->owner = stack_id(out, holder->owner);
        if (holder->kind == HOLDER_GLOBAL)
            holder->owner = out->module_ids[holder->owner] - 1;
    }
}

/* Writes a chain of labels when it is first needed. A lock keeps its name, and loses its module. */
static uint32_t label_id(struct excerpt_writer *out, uint32_t labels) {
    if (!labels || out->label_ids.items[labels])
        return out->label_ids.items[labels];
    const struct recording *recording = out->input->recording;
    struct label_info label = recording->labels.items[labels];
    label.parent = label_id(out, (uint32_t)label.parent);
    if (label.key == LABEL_KEY_LOCK) {
        struct lock_info lock = recording->locks.items[label.value];
        lock.process = lock_is_shared(&lock) ? 0 : lock.process;
        lock.description = lock_name(&lock);
        lock.module = lock.module_address = 0;
        label.value = writer_lock(out->writer, &lock);
    }
    return out->label_ids.items[labels] = writer_label(out->writer, &label);
}

/* Gives the number of the accesses that belong to samples. */
static size_t write_samples(struct excerpt_writer *out) {
    const struct input *input = out->input;
    const struct samples *samples = &out->profile->samples;
    uint8_t events[EVENT_LIMIT];
    double scales[EVENT_LIMIT];
    for (size_t i = input->recording->events.len; i-- > 0;) {
        events[input->events[i]] = (uint8_t)i;
        scales[input->events[i]] = input_event_scale(input, i);
    }
    size_t access = 0;
    for (size_t i = input->first_sample; i < input->first_sample + input->sample_count; i++) {
        uint8_t event = samples->event[i];
        struct merged_row row = {(uint32_t)i, samples_count(samples, i),
                                 profile_sample_weight(out->profile, i)};
        if (out->next_merged < out->merged.len && out->merged.items[out->next_merged].sample == i)
            row = out->merged.items[out->next_merged++];
        else if (out->merges[event] || !keeps(out, i))
            continue;
        if (access < out->accesses.len &&
            input->recording->accesses.items[out->accesses.items[access].sample].sample ==
                i - input->first_sample)
            writer_access(out->writer, &out->accesses.items[access++]);
        /* Reading will scale the weight of a shared counter again. */
        if (scales[event] != 1)
            row.weight = (uint64_t)round((double)row.weight / scales[event]);
        struct sample sample = {.time = samples->time[i],
                                .weight = row.weight,
                                .thread = samples->thread[i] - input->thread_shift,
                                .stack = stack_id(out, samples->stack[i]),
                                .cpu = samples->cpu[i],
                                .event = events[event],
                                .labels = label_id(out, samples_labels(samples, i))};
        writer_sample_sum(out->writer, &sample, row.count);
    }
    return access;
}

static void write_wait_spans(struct excerpt_writer *out) {
    vec_for_each (original, &out->input->recording->spans) {
        if (!keeps_span(out, out->input, original))
            continue;
        struct time_span span = *original;
        span.stack = stack_id(out, span.stack);
        span.labels = label_id(out, span.labels);
        writer_span(out->writer, &span);
    }
    if (!out->shortest_wait_ns)
        return;
    AUTO_FREE char *text = string_format(
        "this page has waits under %s only as sums, so its percentiles, holders and critical path "
        "are approximate",
        text_duration(out->shortest_wait_ns).text);
    writer_note(out->writer,
                &(struct note){.code = "page-sums-waits",
                               .text = text,
                               .hint = "scorch report, or export a range with --time"});
}

static void limit_regions(struct excerpt_writer *out) {
    const struct regions *regions = out->profile->regions;
    size_t count = 0;
    vec_for_each (region, &regions->instances)
        count += selection_has_region(out->selection, region);
    out->has_too_many_regions = count > REGION_LIMIT;
    if (!out->has_too_many_regions)
        out->regions_passed = memory_new(regions->kinds.len, sizeof *out->regions_passed);
}

/* Each instance is one span, in however many pieces it was recorded. */
static void write_regions_of(struct excerpt_writer *out, const struct region_kind *kind,
                             size_t *passed) {
    const struct input *input = out->input;
    uint32_t labels[(REGION_OF_PROCESS | REGION_GOES_ON) + 1] = {0};
    for (; *passed < kind->count; ++*passed) {
        const struct region *region =
            &out->profile->regions->instances.items[kind->first + *passed];
        if (region->thread - input->thread_shift >= input->recording->threads.len)
            return;
        if (!selection_has_region(out->selection, region))
            continue;
        unsigned flags = (region->is_of_process ? REGION_OF_PROCESS : 0U) |
                         (region->is_whole ? 0U : REGION_GOES_ON);
        if (!labels[flags])
            labels[flags] = writer_label(
                out->writer,
                &(struct label_info){.key = LABEL_KEY_REGION, .value = flags, .text = kind->name});
        writer_span(out->writer,
                    &(struct time_span){.start = region->start,
                                        .duration = region->duration,
                                        .kind = kind->is_mark ? SPAN_MARK : SPAN_REGION,
                                        .thread = region->thread - input->thread_shift,
                                        .labels = labels[flags]});
    }
}

static void write_regions(struct excerpt_writer *out) {
    for (size_t i = 0; out->regions_passed && i < out->profile->regions->kinds.len; i++)
        write_regions_of(out, &out->profile->regions->kinds.items[i], &out->regions_passed[i]);
    if (out->has_too_many_regions)
        writer_note(
            out->writer,
            &(struct note){
                .code = "page-lacks-regions",
                .text = "this page has no regions, since there are more than 2 million",
                .hint = "scorch report --view regions, or export fewer with --time or --region"});
}

static void write_data_labels(const struct excerpt_writer *out) {
    AUTO(data_labels_free) struct data_labels all = {0}, kept = {0};
    if (!out->accesses.len || !data_labels_load(&all, out->input->recording))
        return;
    struct recording holder = {.accesses = out->accesses};
    data_labels_init(&kept, &holder);
    AUTO(map_free) struct map lines = {0};
    for (size_t i = 0; i < out->accesses.len; i++) {
        struct data_label *label = &kept.labels.items[i];
        *label = all.labels.items[out->accesses.items[i].sample];
        uint32_t *strings[] = {&label->variable, &label->type, &label->field};
        for (size_t k = 0; k < ARRAY_LEN(strings); k++)
            *strings[k] = intern(&kept.strings, interned(&all.strings, *strings[k]));
        map_insert(&lines, out->accesses.items[i].address / CACHE_LINE, NULL);
    }
    vec_for_each (part, &all.parts) {
        if (!map_find(&lines, part->line / CACHE_LINE))
            continue;
        part->name = intern(&kept.strings, interned(&all.strings, part->name));
        vec_push(&kept.parts, *part);
    }
    data_labels_store(&kept, &holder);
    writer_attachment(out->writer, holder.attachments.items->kind, holder.attachments.items->bytes);
    vec_free(&holder.attachments);
    arena_free(&holder.arena);
}

static void add_string(struct buffer *bytes, const char *text) {
    buffer_add(bytes, text, strlen(text) + 1);
}

/* Only this machine can tell which package has a module's symbols. */
static void add_advice(const struct recorded_module *module, struct map *known, struct arena *arena,
                       struct buffer *bytes) {
    struct map_entry *entry = map_insert(known, (uintptr_t)module, NULL);
    bool lacks_names = module->names->level <= NAMES_STRIPPED;
    vec_for_each (function, &module->names->functions)
        lacks_names |= function->flags & FUNCTION_UNNAMED;
    if (!entry->pointer) {
        AUTO_FREE char *advice =
            lacks_names ? advice_for_missing_names(&module->info, module->names->level) : NULL;
        entry->pointer = arena_string(arena, advice ?: "");
    }
    add_string(bytes, entry->pointer);
}

static void write_records(struct excerpt_writer *out, size_t first_process, struct buffer *bytes) {
    out->writer = writer_new(-1, SIZE_MAX);
    out->stacks.len = out->frames.len = out->modules.len = out->accesses.len = out->bursts.len = 0;
    out->lookaheads.len = out->label_ids.len = 0;
    vec_resize(&out->label_ids, out->input->recording->labels.len);
    write_facts(out, first_process);
    find_used_parts(out);
    write_modules(out);
    write_stacks(out);
    size_t hit = write_samples(out);
    vec_for_each (burst, &out->bursts) {
        writer_burst(out->writer, *burst, &out->accesses.items[hit]);
        hit += (*burst)->hit_count;
    }
    vec_for_each (ahead, &out->lookaheads) {
        writer_lookahead(out->writer, *ahead,
                         (*ahead)->hit_count ? &out->accesses.items[hit] : NULL);
        hit += (*ahead)->hit_count;
    }
    write_wait_spans(out);
    write_regions(out);
    write_data_labels(out);
    buffer_add_blob(bytes, writer_records(out->writer));
    writer_free(TAKE(out->writer));

    vec_for_each (stack, &out->stacks)
        out->stack_ids[*stack] = 0;
    vec_for_each (used, &out->frames) {
        out->module_ids[used->at.module] = 0;
        if (used->frame != NO_FRAME)
            out->frame_ids[used->frame] = 0;
    }
}

/* The numbers below `count` that pass, each plus 1, and then 0. */
static void add_passes(struct buffer *bytes, const bool *passes, size_t count) {
    for (size_t i = 0; passes && i < count; i++)
        if (passes[i])
            buffer_add_uleb(bytes, i + 1);
    buffer_add_uleb(bytes, 0);
}

static void add_filter(struct buffer *bytes, const struct selection *selection) {
    buffer_add_uleb(bytes, selection->event);
    buffer_add_uleb(bytes, selection->filtered);
    buffer_add_uleb(bytes, !selection->inlines);
    buffer_add_uleb(bytes, selection->own);
    vec_for_each (pattern, &selection->profile->own_patterns)
        if (**pattern)
            add_string(bytes, *pattern);
    add_string(bytes, "");
    add_passes(bytes, selection->thread_passes, selection->profile->threads.len);
    add_passes(bytes, selection->cpu_passes, UINT16_MAX + 1);
    buffer_add_uleb(bytes, selection->times.len);
    vec_for_each (range, &selection->times) {
        buffer_add_uleb(bytes, range->from);
        buffer_add_uleb(bytes, range->to);
    }
}

void excerpt_write(const struct selection *selection, size_t row_limit, struct buffer *bytes) {
    const struct profile *profile = selection->profile;
    AUTO(excerpt_writer_free)
    struct excerpt_writer out = {
        .profile = profile,
        .selection = selection,
        .stack_ids = memory_new(profile->stacks.len, sizeof *out.stack_ids),
        .frame_ids = memory_new(profile->frames.len, sizeof *out.frame_ids),
        .module_ids = memory_new(profile->modules.len, sizeof *out.module_ids),
    };
    if (profile->regions && row_limit)
        limit_regions(&out);
    if (row_limit) {
        struct selection whole = selection_with_libraries(selection);
        out.loops = sampled_loops_find(&whole, (struct loop_search){0});
        vec_free(&whole.stacks);
    }
    merge_samples(&out, row_limit);
    limit_spans(&out, row_limit);
    find_kept_threads(&out);
    buffer_add_uleb(bytes, out.step_ns);
    add_filter(bytes, selection);
    buffer_add_uleb(bytes, profile->inputs.len);
    AUTO(map_free) struct map advice = {0};
    AUTO(arena_free) struct arena arena = {0};
    size_t first_process = 0;
    vec_for_each (input, &profile->inputs) {
        out.input = input;
        add_string(bytes, path_base(input->path));
        write_records(&out, first_process, bytes);
        first_process += input->recording->processes.len;
        buffer_add_uleb(bytes, input->recording->damaged_chunks);
        buffer_add_uleb(bytes, input->start_ns);
        vec_for_each (module, &out.modules)
            add_advice(*module, &advice, &arena, bytes);
        for (size_t i = 0; i < input->recording->events.len; i++) {
            buffer_add_uleb(bytes, input->totals[i].weight);
            buffer_add_uleb(bytes, input->totals[i].samples);
        }
    }
    vec_for_each (event, &profile->events)
        buffer_add(bytes, &event->squared_weights, sizeof event->squared_weights);
}
