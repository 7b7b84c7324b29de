/* Samples whose stacks are walked by several threads at once.
 *
 * Records are still followed by one thread, in order of time. It sets each sample aside with a copy
 * of its process's mappings at that moment. While it waits, the readers walk the stacks, each those
 * of one CPU at a time, and look up what the recording already has of them. Nothing shared changes
 * meanwhile. It then adds what is new, and writes the samples in their order. */
#pragma once

#include "track/stacks/pipeline.h"
#include "track/tracker.h"

struct batch;

/* Makes `order`, from which the samples come, hold their room. */
struct batch *batch_new(struct stack_pipeline *pipeline, struct processes *processes,
                        struct order *order, struct readers readers);
void batch_free(struct batch *batch);

/* `written` lacks only its stack. Ends the batch if that is full. */
void batch_add(struct batch *batch, struct process *process, const struct perf_sample *taken,
               struct sample written);

/* `batch` may be NULL for these three. */
/* To be called whenever the mappings of a process may change. */
void batch_forget_mappings(struct batch *batch, uint32_t pid);
/* Writes the samples. Comes before a module is let go, or the kernel's code changes. */
void batch_flush(struct batch *batch);
/* Likewise, and frees their room in the rings. */
void batch_end(struct batch *batch);
