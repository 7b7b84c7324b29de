/* Snapshots are for a runtime whose frames lie in the heap, where the kernel's copy of a stack does
 * not reach and the next call overwrites them. A thread on the sampled CPU takes one while the
 * sampled thread waits for that CPU (see collect/sampler/preempters.h), and the tracker's thread
 * picks it up when it gets to the sample. This is what those threads share. */
#pragma once

#include "track/stream/perf_record.h"

/* The start of what a runtime makes of one sample. */
struct snapshot {
    const struct snapshot_type *type;
    uint64_t time;
    uint32_t tid;
};

/* What it takes to read one process. Each thread works on a copy. */
struct snapshot_target {
    const struct snapshot_type *type;
    uint64_t serial; /* differs between the programs that have had one pid */
    uint64_t facts[12];
};

struct snapshot_type {
    /* A reader keeps what it has learnt of processes. Each is used by one thread. */
    void *(*new_reader)(void);
    void (*free_reader)(void *reader);
    /* Unless `is_held`, the thread may have run since the sample, and the reader has to show that
     * it is in the same place. NULL if there is nothing to tell. */
    struct snapshot *(*take)(void *reader, const struct snapshot_target *target,
                             const struct perf_sample *sample, bool is_held);
    /* On the tracker's thread: the checks for which no thread need wait. `now` is a sample's time.
     */
    bool (*confirm)(void *reader, const struct snapshot_target *target,
                    const struct snapshot *snapshot, uint64_t now);
    void (*free)(struct snapshot *snapshot);
};

struct snapshots;
/* The snapshots of one CPU, in the order of its ring. */
struct snapshot_queue;

/* For the tracker's thread: */

/* `clock_shift` leads from clock_now to the time of samples. */
struct snapshots *snapshots_new(uint64_t clock_shift);
/* Once no other thread uses a queue. */
void snapshots_free(struct snapshots *snapshots);
/* On the samples' clock. */
uint64_t snapshots_now(const struct snapshots *snapshots);
void snapshots_watch(struct snapshots *snapshots, uint32_t pid, struct snapshot_target target);
void snapshots_unwatch(struct snapshots *snapshots, uint32_t pid);
bool snapshots_are_watching(const struct snapshots *snapshots, uint32_t pid);
/* The snapshot of a sample, or NULL. It is valid until the next call, and those of the CPU's
 * earlier samples are gone. Of a sample that `is_held` it is taken now. */
const struct snapshot *snapshots_find(struct snapshots *snapshots,
                                      const struct perf_sample *sample);
/* Whether the queues should be filled. That slows whatever is sampled, so it stops while only other
 * programs run. */
bool snapshots_review_demand(struct snapshots *snapshots, uint64_t now);
struct snapshot_queue *snapshots_add_queue(struct snapshots *snapshots, uint32_t cpu);

/* For the thread of a queue: */

/* Comes each time that the thread is woken, whether or not it finds a sample. */
void snapshot_queue_count_waking(struct snapshot_queue *queue);
/* Comes for each sample of the CPU. `is_pinned` tells that the caller runs there. Returns true if
 * the tracker should read the rings now, since it may not know of the sample's process. */
bool snapshot_queue_take(struct snapshot_queue *queue, const struct perf_sample *sample,
                         bool is_pinned);
