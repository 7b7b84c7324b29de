/* The heap's peaks do not add up, and nor do its lists of what is not freed. A session writes them
 * anew for each of its parts and each dump, so joining holds those samples back, and at its end
 * writes only the highest peaks and the last lists. */
#pragma once

#include "base/map.h"
#include "recording/writer.h"

/* What the stacks of a process held at one of its peaks: samples with one time. */
struct process_peak {
    VEC(struct sample) samples;
    uint64_t bytes;
};

struct counted_sample {
    struct sample sample;
    uint32_t count;
};

struct process_peaks {
    struct process_peak highest;
    struct process_peak latest;         /* more of its samples may come */
    VEC(struct counted_sample) unfreed; /* samples with one time */
};

/* `{0}` is empty. */
struct heap_peaks {
    VEC(struct sample) of_stacks;
    struct map stack_numbers;               /* by process and stack: an index in `of_stacks` */
    VEC(struct process_peaks) of_processes; /* by the id of the process */
};

/* Takes the sample if its event has such a role. `process` is the id of its process. */
bool heap_peaks_take(struct heap_peaks *peaks, uint64_t role, uint32_t process,
                     const struct sample *sample, uint32_t count);
void heap_peaks_write(struct heap_peaks *peaks, struct writer *writer);
void heap_peaks_free(struct heap_peaks *peaks);
