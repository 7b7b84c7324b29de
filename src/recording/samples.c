#include "recording/samples.h"

#include "base/memory.h"

#define ADD_COLUMN(column, wanted)                                                                 \
    ((column) = !(column) && (wanted) ? memory_new(samples->cap, sizeof *(column)) : (column))
#define RESIZE_COLUMN(column) ((column) = memory_resize(column, samples->cap, sizeof *(column)))

void samples_add_columns(struct samples *samples, unsigned columns) {
    bool had_counts = samples->count;
    ADD_COLUMN(samples->time, columns & SAMPLES_TIME);
    ADD_COLUMN(samples->cpu, columns & SAMPLES_CPU);
    ADD_COLUMN(samples->weight, columns & SAMPLES_WEIGHT);
    ADD_COLUMN(samples->count, columns & SAMPLES_COUNT);
    ADD_COLUMN(samples->labels, columns & SAMPLES_LABELS);
    for (size_t i = 0; !had_counts && samples->count && i < samples->len; i++)
        samples->count[i] = 1;
}

void samples_reserve(struct samples *samples, size_t extra) {
    if (extra <= samples->cap - samples->len)
        return;
    samples->cap += samples->cap / 2 + extra;
    RESIZE_COLUMN(samples->thread);
    RESIZE_COLUMN(samples->stack);
    RESIZE_COLUMN(samples->event);
    if (samples->time)
        RESIZE_COLUMN(samples->time);
    if (samples->cpu)
        RESIZE_COLUMN(samples->cpu);
    if (samples->weight)
        RESIZE_COLUMN(samples->weight);
    if (samples->count)
        RESIZE_COLUMN(samples->count);
    if (samples->labels)
        RESIZE_COLUMN(samples->labels);
}

void samples_move_row(struct samples *samples, size_t from, size_t to) {
    samples->thread[to] = samples->thread[from];
    samples->stack[to] = samples->stack[from];
    samples->event[to] = samples->event[from];
    if (samples->time)
        samples->time[to] = samples->time[from];
    if (samples->cpu)
        samples->cpu[to] = samples->cpu[from];
    if (samples->weight)
        samples->weight[to] = samples->weight[from];
    if (samples->count)
        samples->count[to] = samples->count[from];
    if (samples->labels)
        samples->labels[to] = samples->labels[from];
}

void samples_free(struct samples *samples) {
    free(samples->time);
    free(samples->thread);
    free(samples->stack);
    free(samples->cpu);
    free(samples->event);
    free(samples->weight);
    free(samples->count);
    free(samples->labels);
    *samples = (struct samples){0};
}
