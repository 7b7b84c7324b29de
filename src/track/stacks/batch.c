#include "track/stacks/batch.h"

#include "base/arena.h"
#include "base/parallel.h"

enum {
    FULL_BATCH = 1024,
    LANES = 256,
    READER_STACK_SIZE = 1 << 20,
    SAMPLES_WORTH_A_WAKING = 16,
};

struct job {
    struct perf_sample taken;
    struct sample written;
    uint32_t pid;
    struct sample_stack stack; /* gets its `sample` once the jobs no longer move */
    struct walked_stack walked;
};

struct batch {
    struct stack_pipeline *pipeline;
    struct processes *processes;
    struct order *order;
    struct readers readers;
    struct thread_pool *pool; /* or NULL */

    VEC(struct job) jobs;
    u32_vec lanes[LANES]; /* the jobs of one CPU, whose stacks tend to be alike */
    u32_vec used_lanes;
    struct map spaces; /* by pid */
    struct arena arena;
};

struct batch *batch_new(struct stack_pipeline *pipeline, struct processes *processes,
                        struct order *order, struct readers readers) {
    struct batch *batch = memory_new(1, sizeof *batch);
    *batch = (struct batch){
        .pipeline = pipeline, .processes = processes, .order = order, .readers = readers};
    while (pipeline->walkers.len < readers.count)
        vec_push(&pipeline->walkers, NULL);
    order->holds_room = true;
    return batch;
}

static void clear(struct batch *batch) {
    vec_for_each (lane, &batch->used_lanes)
        batch->lanes[*lane].len = 0;
    batch->jobs.len = batch->used_lanes.len = 0;
    map_free(&batch->spaces);
    arena_free(&batch->arena);
    stack_pipeline_release(batch->pipeline);
}

void batch_free(struct batch *batch) {
    if (!batch)
        return;
    thread_pool_free(batch->pool);
    clear(batch);
    for (size_t i = 0; i < LANES; i++)
        vec_free(&batch->lanes[i]);
    vec_free(&batch->used_lanes);
    vec_free(&batch->jobs);
    free(batch);
}

static const struct address_space *copy_of_space(struct batch *batch,
                                                 const struct process *process) {
    struct map_entry *entry = map_insert(&batch->spaces, process->pid, NULL);
    if (entry->pointer)
        return entry->pointer;
    struct address_space *copy = arena_new(&batch->arena, sizeof *copy);
    size_t count = process->space.mappings.len;
    if (count)
        copy->mappings.items = (void *)arena_copy(&batch->arena, process->space.mappings.items,
                                                  count * sizeof(struct mapping));
    copy->mappings.len = count;
    return entry->pointer = copy;
}

void batch_add(struct batch *batch, struct process *process, const struct perf_sample *taken,
               struct sample written) {
    struct job job = {
        .taken = *taken,
        .written = written,
        .pid = process->pid,
        .stack = stack_pipeline_begin(batch->pipeline, process, taken),
    };
    job.stack.space = copy_of_space(batch, process);
    u32_vec *lane = &batch->lanes[taken->cpu % LANES];
    if (!lane->len)
        vec_push(&batch->used_lanes, taken->cpu % LANES);
    vec_push(lane, (uint32_t)batch->jobs.len);
    vec_push(&batch->jobs, job);
    if (batch->jobs.len >= FULL_BATCH)
        batch_end(batch);
}

void batch_forget_mappings(struct batch *batch, uint32_t pid) {
    if (batch)
        map_remove(&batch->spaces, pid);
}

static void walk_lane(void *context, size_t reader, size_t item) {
    struct batch *batch = context;
    vec_for_each (index, &batch->lanes[batch->used_lanes.items[item]]) {
        struct job *job = &batch->jobs.items[*index];
        job->stack.sample = &job->taken;
        job->walked = stack_pipeline_walk(batch->pipeline, reader, job->stack);
    }
}

static void walk_all(struct batch *batch) {
    size_t lanes = batch->used_lanes.len, worth = batch->jobs.len / SAMPLES_WORTH_A_WAKING;
    size_t wanted = batch->readers.are_eager || lanes < worth ? lanes : worth;
    bool shares = wanted > !batch->readers.are_eager;
    if (shares && !batch->pool)
        batch->pool = thread_pool_new((struct pool_options){
            .name = "scorch-reader",
            .size = batch->readers.count,
            .stack_size = READER_STACK_SIZE,
            .work = walk_lane,
            .context = batch,
        });
    if (shares && batch->pool) {
        thread_pool_run(batch->pool, lanes, wanted);
        return;
    }
    for (size_t i = 0; i < lanes; i++)
        walk_lane(batch, 0, i);
}

void batch_flush(struct batch *batch) {
    if (!batch || !batch->jobs.len)
        return;
    walk_all(batch);
    vec_for_each (job, &batch->jobs) {
        stack_pipeline_finish(batch->pipeline, map_pointer(&batch->processes->by_pid, job->pid),
                              &job->stack, &job->walked, &job->written);
        writer_sample(batch->pipeline->modules->writer, &job->written);
    }
    clear(batch);
}

void batch_end(struct batch *batch) {
    batch_flush(batch);
    if (batch)
        order_free_room(batch->order);
}
