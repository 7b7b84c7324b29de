/* Samples in memory, as columns. */
#pragma once

#include "recording/time_ranges.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A row is one sample, and the rows are nearly in time order, unless they were read with a
 * `struct sample_detail`. */
struct samples {
    size_t len, cap;
    uint64_t *time;
    uint32_t *thread;
    uint32_t *stack; /* never a root */
    uint16_t *cpu;
    uint8_t *event;
    uint64_t *weight; /* NULL while every row weighs its event's period */
    uint32_t *count;  /* NULL while every row is one sample */
    uint32_t *labels; /* among those of the row's own recording; NULL while no row has any */
};

/* All that a question needs to know of a sample besides its stack and event. Samples that it cannot
 * tell apart may be summed into one row, which has the recording's first thread unless `threads`.
 * The column `cpu` may be NULL unless `cpus`. The column `time` may be NULL unless `times` leave
 * something out, and tells only whether a sample lay within them. */
struct sample_detail {
    bool threads, cpus;
    bool regions;         /* which it lies in; that allows no sums at all */
    bool inputs;          /* which recording it came from, where several are merged */
    bool likes_times;     /* if the files are small, the question gains by having each sample */
    time_range_vec times; /* borrowed */
};

enum optional_column {
    SAMPLES_TIME = 1 << 0,
    SAMPLES_CPU = 1 << 1,
    SAMPLES_WEIGHT = 1 << 2,
    SAMPLES_COUNT = 1 << 3,
    SAMPLES_LABELS = 1 << 4,
};

/* Adds those that are missing. The rows so far count 1, and have 0 in any other new column. */
void samples_add_columns(struct samples *samples, unsigned columns);
/* Makes room for `extra` more rows. */
void samples_reserve(struct samples *samples, size_t extra);
void samples_move_row(struct samples *samples, size_t from, size_t to);
void samples_free(struct samples *samples);

static inline uint32_t samples_labels(const struct samples *samples, size_t row) {
    return samples->labels ? samples->labels[row] : 0;
}

static inline uint32_t samples_count(const struct samples *samples, size_t row) {
    return samples->count ? samples->count[row] : 1;
}
