/* Follows the heaps of all processes, in step with the stream of perf records. */
#pragma once

#include "track/heap_blocks.h"
#include "track/heap_channel.h"
#include "track/process/processes.h"

struct heap;

/* Writes the heap's events. The arguments must outlive the result. */
struct heap *heap_new(struct heap_channel *channel, struct processes *processes,
                      struct modules *modules);
void heap_free(struct heap *heap);

/* Takes what was reported before `time`. All perf records from before must have been taken, and
 * no later one. */
void heap_advance(struct heap *heap, uint64_t time, bool is_counting);
/* Each comes after heap_advance for its time, and after the processes have learnt of it. */
void heap_fork(struct heap *heap, const struct task_event *event);
void heap_exec(struct heap *heap, const struct name_event *event);
void heap_exit(struct heap *heap, const struct task_event *event);
/* Records of forks or execs were lost, so no block that is known can be trusted. */
void heap_distrust(struct heap *heap);
void heap_before_sweep(struct heap *heap);

enum heap_answer heap_find(const struct heap *heap, uint32_t pid, uint64_t address,
                           struct heap_block *block);

/* Samples' times count from `epoch`. */
void heap_set_epoch(struct heap *heap, uint64_t epoch);
/* Before each flush: writes the sums, if they are due. */
void heap_settle(struct heap *heap);

struct heap_gaps {
    uint64_t lost;      /* records */
    uint64_t forgotten; /* times that a process's blocks had to be forgotten */
    uint64_t followed, unfollowed;
    char first_unfollowed[THREAD_NAME_SIZE];
};

/* Writes all that remains. */
struct heap_gaps heap_finish(struct heap *heap);
