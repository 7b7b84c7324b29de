/* Follows the heaps of all processes, in step with the stream of perf records. */
#pragma once

#include "probes/heap/stacks.h"
#include "probes/heap/table.h"

struct heap;

/* Writes the heap's events. What the arguments point to must outlive the result. Only
 * heap_find has a use for the blocks that a child inherits. */
struct heap *heap_new(struct heap_channel *channel, struct processes *processes,
                      struct heap_stacks stacks, bool inherits_blocks);
void heap_free(struct heap *heap);

/* Takes what was reported before `time`. All perf records from before must have been taken, and
 * no later one. Allocations count in the totals only if `is_counting`. */
void heap_advance(struct heap *heap, uint64_t time, bool is_counting);
/* Each comes after heap_advance for its time, and before the processes learn of it. */
void heap_fork(struct heap *heap, const struct task_event *event);
void heap_exec(struct heap *heap, const struct name_event *event);
void heap_rename(struct heap *heap, const struct name_event *event);
void heap_exit(struct heap *heap, const struct task_event *event);
/* For a pause, in which blocks come to be that will never be known. */
void heap_expect_unknown_blocks(struct heap *heap);
/* For when records of forks or execs were lost, so that no block is named wrongly. */
void heap_forget_blocks(struct heap *heap);

enum heap_answer {
    HEAP_NOT_FOLLOWED, /* the process reports nothing: attached to, or static; or a pause hid it */
    HEAP_NO_BLOCK,     /* no block that is known holds it, or that cannot be told for sure */
    HEAP_IN_BLOCK,
};

/* The block that holds an address, as of the last heap_advance. */
enum heap_answer heap_find(const struct heap *heap, uint32_t pid, uint64_t address,
                           struct live_block *block);

/* Samples' times count from `epoch`. */
void heap_set_epoch(struct heap *heap, uint64_t epoch);
/* Writes the sums, unless there are so many that they should gather for longer. */
void heap_write_due(struct heap *heap);
/* Writes the sums, the peaks that are new, and what is not freed. */
void heap_write_all(struct heap *heap);
/* After heap_write_all, for a writer that was restarted. Peaks start again from what is held. */
void heap_restart(struct heap *heap);

/* The work that the records so far have made, in records of the plain kind. */
uint64_t heap_cost(const struct heap *heap);

/* Why a program did not report, as far as its mappings tell. */
enum heap_silence {
    SILENCE_UNEXPLAINED,
    SILENCE_STATIC,
    SILENCE_MUSL,
    SILENCE_SANITIZED,
    SILENCE_NOT_PRELOADED,
};

struct heap_gaps {
    uint64_t lost;       /* records */
    uint64_t forgotten;  /* times that a process's blocks had to be forgotten */
    uint64_t unfollowed; /* programs that did not report */
    char first_unfollowed[THREAD_NAME_SIZE];
    enum heap_silence first_silence;
};

/* Unless `is_last`, a program that has only just started may yet report. */
struct heap_gaps heap_gaps(const struct heap *heap, bool is_last);
