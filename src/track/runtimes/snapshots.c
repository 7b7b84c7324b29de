#include "track/runtimes/snapshots.h"

#include "base/clock.h"
#include "base/map.h"
#include "track/process/proc.h"

#include <pthread.h>
#include <stdatomic.h>

/* From a sample to the thread that preempts for it takes a few microseconds, and some tens in a
 * virtual machine. Much longer than the quickest, and the sampled thread may have run meanwhile. */
#define LONGEST_PROMPT_DELAY (100 * MICROSECOND)
#define PROMPT_DELAY_RATIO 3
/* On a crowded CPU the sampled thread may stay preempted for long. Later than this, a thread that
 * is found in the same place has more likely come back to it. */
#define LONGEST_DELAY (100 * MILLISECOND)
/* After which the tracker takes the snapshot itself. */
#define LONGEST_WAIT MILLISECOND
#define FIRST_PATIENCE SECOND

enum {
    QUEUE_LIMIT = 16384,
    STRANGER_SLOTS = 64,
    STRANGER_SAMPLES = 4,
    WASTED_WAKINGS = 1000,
};

/* Only one type of runtime takes snapshots, so a reader is not expected to change its type. */
struct reader {
    const struct snapshot_type *type;
    void *state;
};

/* A process that is not watched. It may have been forked from one that is, so lately that the
 * tracker has yet to hear of it. */
struct stranger {
    uint32_t pid, parent_pid, samples;
};

struct snapshot_queue {
    struct snapshots *snapshots;
    struct reader reader;
    struct stranger strangers[STRANGER_SLOTS];
    uint64_t quickest_delay[2]; /* by `in_kernel`: a sample at a switch is the later and quicker */

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t has_advanced;
    VEC(struct snapshot *) waiting;
    size_t first;           /* those before it are gone */
    uint64_t handled_until; /* the time of the last sample that was seen */
};

struct snapshots {
    uint64_t clock_shift;
    struct map queues; /* by CPU */
    struct reader reader;
    struct snapshot *found;
    uint64_t serial;

    bool is_in_demand;
    uint64_t demand_since, last_use, patience;
    _Atomic uint32_t wasted_wakings; /* since the last sample of a watched process */

    pthread_mutex_t lock;
    struct map targets; /* by pid; changed under the lock */
};

static void snapshot_free(struct snapshot *snapshot) {
    if (snapshot)
        snapshot->type->free(snapshot);
}

static void reader_close(struct reader *reader) {
    if (reader->type)
        reader->type->free_reader(reader->state);
}

static void *reader_for(struct reader *reader, const struct snapshot_type *type) {
    if (reader->type != type) {
        reader_close(reader);
        *reader = (struct reader){.type = type, .state = type->new_reader()};
    }
    return reader->state;
}

static struct snapshot *reader_take(struct reader *reader, const struct snapshot_target *target,
                                    const struct perf_sample *sample, bool is_held) {
    struct snapshot *snapshot =
        target->type->take(reader_for(reader, target->type), target, sample, is_held);
    if (snapshot)
        *snapshot =
            (struct snapshot){.type = reader->type, .time = sample->time, .tid = sample->tid};
    return snapshot;
}

struct snapshots *snapshots_new(uint64_t clock_shift) {
    struct snapshots *snapshots = memory_new(1, sizeof *snapshots);
    snapshots->clock_shift = clock_shift;
    snapshots->patience = FIRST_PATIENCE;
    pthread_mutex_init(&snapshots->lock, NULL);
    return snapshots;
}

struct snapshot_queue *snapshots_add_queue(struct snapshots *snapshots, uint32_t cpu) {
    struct snapshot_queue *queue = memory_new(1, sizeof *queue);
    queue->snapshots = snapshots;
    queue->quickest_delay[0] = queue->quickest_delay[1] = LONGEST_PROMPT_DELAY / PROMPT_DELAY_RATIO;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&queue->has_advanced, &attributes);
    pthread_condattr_destroy(&attributes);
    return map_insert(&snapshots->queues, cpu, NULL)->pointer = queue;
}

static void queue_free(struct snapshot_queue *queue) {
    for (size_t i = queue->first; i < queue->waiting.len; i++)
        snapshot_free(queue->waiting.items[i]);
    vec_free(&queue->waiting);
    reader_close(&queue->reader);
    pthread_cond_destroy(&queue->has_advanced);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

void snapshots_free(struct snapshots *snapshots) {
    if (!snapshots)
        return;
    for (struct map_entry *entry = NULL; (entry = map_next(&snapshots->queues, entry));)
        queue_free(entry->pointer);
    for (struct map_entry *entry = NULL; (entry = map_next(&snapshots->targets, entry));)
        free(entry->pointer);
    map_free(&snapshots->queues);
    map_free(&snapshots->targets);
    snapshot_free(snapshots->found);
    reader_close(&snapshots->reader);
    pthread_mutex_destroy(&snapshots->lock);
    free(snapshots);
}

static void note_use(struct snapshots *snapshots) {
    snapshots->last_use = clock_now();
    if (snapshots->is_in_demand)
        return;
    snapshots->is_in_demand = true;
    snapshots->demand_since = snapshots->last_use;
    snapshots->wasted_wakings = 0;
}

bool snapshots_review_demand(struct snapshots *snapshots, uint64_t now) {
    bool is_wasteful = snapshots->wasted_wakings >= WASTED_WAKINGS &&
                       now > snapshots->last_use + snapshots->patience;
    snapshots->is_in_demand &= snapshots->targets.len && !is_wasteful;
    return snapshots->is_in_demand;
}

void snapshots_watch(struct snapshots *snapshots, uint32_t pid, struct snapshot_target target) {
    target.serial = ++snapshots->serial;
    void *copy = memory_copy(&target, sizeof target);
    pthread_mutex_lock(&snapshots->lock);
    struct map_entry *entry = map_insert(&snapshots->targets, pid, NULL);
    free(entry->pointer);
    entry->pointer = copy;
    pthread_mutex_unlock(&snapshots->lock);
    note_use(snapshots);
}

void snapshots_unwatch(struct snapshots *snapshots, uint32_t pid) {
    pthread_mutex_lock(&snapshots->lock);
    free(map_pointer(&snapshots->targets, pid));
    map_remove(&snapshots->targets, pid);
    pthread_mutex_unlock(&snapshots->lock);
}

bool snapshots_are_watching(const struct snapshots *snapshots, uint32_t pid) {
    return map_find(&snapshots->targets, pid);
}

static bool copy_target(struct snapshots *snapshots, uint32_t pid, struct snapshot_target *copy) {
    pthread_mutex_lock(&snapshots->lock);
    const struct snapshot_target *target = map_pointer(&snapshots->targets, pid);
    if (target)
        *copy = *target;
    pthread_mutex_unlock(&snapshots->lock);
    return target;
}

/* A sample is in its ring before its snapshot is in the queue. The caller has the lock. */
static void await_snapshot(struct snapshot_queue *queue, uint64_t time) {
    const struct snapshots *snapshots = queue->snapshots;
    uint64_t taken = time - snapshots->clock_shift, end = taken + LONGEST_WAIT;
    if (queue->handled_until >= time || taken < snapshots->demand_since || taken > clock_now())
        return;
    struct timespec deadline = {.tv_sec = (time_t)(end / SECOND), .tv_nsec = (long)(end % SECOND)};
    while (queue->handled_until < time &&
           pthread_cond_timedwait(&queue->has_advanced, &queue->lock, &deadline) == 0)
        ;
}

/* The oldest snapshot, unless it is from after `time`. `is_handled` tells whether the queue's
 * thread has got to that time. */
static struct snapshot *pop(struct snapshot_queue *queue, uint64_t time, bool *is_handled) {
    pthread_mutex_lock(&queue->lock);
    if (queue->first == queue->waiting.len)
        await_snapshot(queue, time);
    *is_handled = queue->handled_until >= time;
    struct snapshot *snapshot = NULL;
    if (queue->first < queue->waiting.len && queue->waiting.items[queue->first]->time <= time)
        snapshot = queue->waiting.items[queue->first++];
    if (snapshot && queue->first * 2 >= queue->waiting.len) {
        queue->waiting.len -= queue->first;
        memmove(queue->waiting.items, queue->waiting.items + queue->first,
                queue->waiting.len * sizeof(struct snapshot *));
        queue->first = 0;
    }
    pthread_mutex_unlock(&queue->lock);
    return snapshot;
}

uint64_t snapshots_now(const struct snapshots *snapshots) {
    return clock_now() + snapshots->clock_shift;
}

static struct snapshot *fetch(struct snapshots *snapshots, const struct snapshot_target *target,
                              const struct perf_sample *sample) {
    /* The demand was given up too soon, which has cost this sample its frames. */
    if (!snapshots->is_in_demand && snapshots->patience < UINT64_MAX / 16)
        snapshots->patience *= 4;
    note_use(snapshots);
    struct snapshot_queue *queue = map_pointer(&snapshots->queues, sample->cpu);
    bool is_handled = false;
    for (struct snapshot *next; queue && (next = pop(queue, sample->time, &is_handled));) {
        if (next->time == sample->time && next->tid == sample->tid)
            return next;
        snapshot_free(next);
    }
    return is_handled || snapshots_now(snapshots) - sample->time > LONGEST_DELAY
               ? NULL
               : reader_take(&snapshots->reader, target, sample, false);
}

const struct snapshot *snapshots_find(struct snapshots *snapshots,
                                      const struct perf_sample *sample) {
    snapshot_free(TAKE(snapshots->found));
    const struct snapshot_target *target = map_pointer(&snapshots->targets, sample->pid);
    if (!target)
        return NULL;
    snapshots->found = sample->is_held ? reader_take(&snapshots->reader, target, sample, true)
                                       : fetch(snapshots, target, sample);
    return snapshots->found &&
                   target->type->confirm(reader_for(&snapshots->reader, target->type), target,
                                         snapshots->found, snapshots_now(snapshots))
               ? snapshots->found
               : NULL;
}

void snapshot_queue_count_waking(struct snapshot_queue *queue) {
    if (queue->snapshots->wasted_wakings < WASTED_WAKINGS)
        queue->snapshots->wasted_wakings++;
}

/* NULL once the tracker has had time to learn of the process. */
static const struct stranger *meet_stranger(struct snapshot_queue *queue, uint32_t pid) {
    struct stranger *stranger = &queue->strangers[pid % STRANGER_SLOTS];
    struct proc_status status;
    if (stranger->pid != pid)
        *stranger = (struct stranger){
            .pid = pid, .parent_pid = proc_read_status(pid, &status) ? status.parent_pid : 0};
    if (stranger->samples == STRANGER_SAMPLES)
        return NULL;
    stranger->samples++;
    return stranger;
}

static void push(struct snapshot_queue *queue, struct snapshot *snapshot, uint64_t time) {
    pthread_mutex_lock(&queue->lock);
    if (snapshot && queue->waiting.len < QUEUE_LIMIT)
        vec_push(&queue->waiting, TAKE(snapshot));
    queue->handled_until = time;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->has_advanced);
    snapshot_free(snapshot);
}

bool snapshot_queue_take(struct snapshot_queue *queue, const struct perf_sample *sample,
                         bool is_pinned) {
    struct snapshots *snapshots = queue->snapshots;
    uint64_t delay = snapshots_now(snapshots) - sample->time;
    uint64_t *quickest = &queue->quickest_delay[sample->in_kernel];
    *quickest = delay < *quickest ? delay : *quickest;
    bool is_held = is_pinned && delay <= *quickest * PROMPT_DELAY_RATIO;

    struct snapshot_target target;
    bool is_watched = copy_target(snapshots, sample->pid, &target);
    const struct stranger *stranger =
        is_watched || !sample->pid ? NULL : meet_stranger(queue, sample->pid);
    if (is_watched)
        snapshots->wasted_wakings = 0;
    else if (stranger)
        is_watched = copy_target(snapshots, stranger->parent_pid, &target);
    push(queue,
         is_watched && delay < LONGEST_DELAY ? reader_take(&queue->reader, &target, sample, is_held)
                                             : NULL,
         sample->time);
    return stranger;
}
