#include "recording/heap_peaks.h"

static void take_of_stack(struct heap_peaks *peaks, uint32_t process, const struct sample *sample) {
    bool is_new;
    struct map_entry *entry =
        map_insert(&peaks->stack_numbers, map_pair(process, sample->stack), &is_new);
    if (is_new) {
        entry->value = peaks->of_stacks.len;
        vec_push(&peaks->of_stacks, *sample);
    } else if (sample->weight > peaks->of_stacks.items[entry->value].weight) {
        peaks->of_stacks.items[entry->value] = *sample;
    }
}

static void keep_the_higher(struct process_peaks *peaks) {
    struct process_peak lower = peaks->latest;
    if (lower.bytes > peaks->highest.bytes) {
        lower = peaks->highest;
        peaks->highest = peaks->latest;
    }
    vec_free(&lower.samples);
    peaks->latest = (struct process_peak){0};
}

static struct process_peaks *peaks_of(struct heap_peaks *all, uint32_t process) {
    if (all->of_processes.len <= process)
        vec_resize(&all->of_processes, (size_t)process + 1);
    return &all->of_processes.items[process];
}

/* A sample without weight only says that the list of its time is empty. */
static void take_unfreed(struct process_peaks *peaks, const struct sample *sample, uint32_t count) {
    if (peaks->unfreed.len && peaks->unfreed.items[0].sample.time != sample->time)
        peaks->unfreed.len = 0;
    if (sample->weight)
        vec_push(&peaks->unfreed, (struct counted_sample){.sample = *sample, .count = count});
}

static void take_of_process(struct process_peaks *peaks, const struct sample *sample) {
    if (peaks->latest.samples.len && peaks->latest.samples.items[0].time != sample->time)
        keep_the_higher(peaks);
    vec_push(&peaks->latest.samples, *sample);
    peaks->latest.bytes += sample->weight;
}

bool heap_peaks_take(struct heap_peaks *peaks, uint64_t role, uint32_t process,
                     const struct sample *sample, uint32_t count) {
    if (role == ROLE_HEAP_PEAK)
        take_of_stack(peaks, process, sample);
    else if (role == ROLE_HEAP_AT_PEAK)
        take_of_process(peaks_of(peaks, process), sample);
    else if (role == ROLE_HEAP_UNFREED || role == ROLE_HEAP_UNFREED_BLOCKS)
        take_unfreed(peaks_of(peaks, process), sample, count);
    else
        return false;
    return true;
}

void heap_peaks_write(struct heap_peaks *peaks, struct writer *writer) {
    vec_for_each (sample, &peaks->of_stacks)
        writer_sample(writer, sample);
    vec_for_each (process, &peaks->of_processes) {
        keep_the_higher(process);
        vec_for_each (sample, &process->highest.samples)
            writer_sample(writer, sample);
        vec_for_each (row, &process->unfreed)
            writer_sample_sum(writer, &row->sample, row->count);
    }
}

void heap_peaks_free(struct heap_peaks *peaks) {
    vec_free(&peaks->of_stacks);
    map_free(&peaks->stack_numbers);
    vec_for_each (process, &peaks->of_processes) {
        vec_free(&process->highest.samples);
        vec_free(&process->latest.samples);
        vec_free(&process->unfreed);
    }
    vec_free(&peaks->of_processes);
}
