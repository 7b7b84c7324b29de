#include "probes/heap/heap.h"

#include "base/clock.h"
#include "probes/heap/inbox.h"
#include "probes/heap/process.h"

/* The more sums there are, the longer they gather, which bounds the growth of the file. */
#define TIME_PER_SUM (200 * MICROSECOND)
/* A program is sampled before its loader has started the library. */
#define TIME_TO_LOAD (250 * MILLISECOND)

struct heap {
    struct heap_inbox inbox;
    struct processes *processes;
    struct heap_context context;
    struct heap_output output;
    struct map by_pid, by_serial;
    uint64_t time, written_at;
    uint64_t blind_until[HEAP_LOSS_BUCKETS];
    struct heap_gaps gaps;
    /* Those of the last record, while the perf records stand still. */
    struct heap_process *recent;
    struct process *recent_tracked;
};

struct heap *heap_new(struct heap_channel *channel, struct processes *processes,
                      struct heap_stacks stacks) {
    struct heap *heap = memory_new(1, sizeof *heap);
    heap->inbox.channel = channel;
    heap->processes = processes;
    heap->context.stacks = stacks;
    heap->output = heap_output_begin(stacks.modules->writer);
    return heap;
}

void heap_free(struct heap *heap) {
    if (!heap)
        return;
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_pid, entry));)
        heap_process_free(entry->pointer);
    map_free(&heap->by_pid);
    map_free(&heap->by_serial);
    vec_free(&heap->context.stacks.frames);
    heap_inbox_free(&heap->inbox);
    free(heap);
}

static void forget_blocks_until(struct heap *heap, struct heap_process *process, uint64_t until) {
    heap->gaps.forgotten += process->serial != 0;
    heap_process_forget_blocks(process, until);
}

static void take_loss(void *context, uint32_t bucket, uint64_t until) {
    struct heap *heap = context;
    heap->blind_until[bucket] = until;
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_serial, entry));)
        if (entry->key % HEAP_LOSS_BUCKETS == bucket)
            forget_blocks_until(heap, entry->pointer, until);
}

void heap_forget_blocks(struct heap *heap) {
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_pid, entry));)
        forget_blocks_until(heap, entry->pointer, heap->time);
}

/* The pid counts only if the kernel's records agree, as they do not for another namespace's. */
static void take_greeting(struct heap *heap, const struct heap_record *record) {
    struct heap_process *process = map_pointer(&heap->by_pid, record->address);
    if (!process || process->serial || !record->serial ||
        map_find(&heap->by_serial, record->serial) ||
        process->is_forked != (record->kind == HEAP_FORKED) ||
        process->parent_serial != record->size)
        return;
    process->serial = record->serial;
    map_insert(&heap->by_serial, record->serial, NULL)->pointer = process;
    uint64_t blind_until = heap->blind_until[record->serial % HEAP_LOSS_BUCKETS];
    if (blind_until >= record->time)
        forget_blocks_until(heap, process, blind_until);
}

static void take_record(void *context, const struct heap_record *record) {
    struct heap *heap = context;
    if (record->kind == HEAP_STARTED || record->kind == HEAP_FORKED) {
        take_greeting(heap, record);
        return;
    }
    if (!heap->recent || heap->recent->serial != record->serial) {
        heap->recent = map_pointer(&heap->by_serial, record->serial);
        if (!heap->recent)
            return;
        heap->recent_tracked = map_pointer(&heap->processes->by_pid, heap->recent->pid);
    }
    if (heap->recent_tracked && heap->recent_tracked->threads.len &&
        heap_process_take(heap->recent, record, heap->recent_tracked, &heap->context))
        return;
    heap->gaps.lost++;
    if (heap->recent->blind_until < heap->inbox.horizon)
        forget_blocks_until(heap, heap->recent, heap->inbox.horizon);
}

static void expect_record(void *context, const struct heap_record *record) {
    const struct heap *heap = context;
    if (heap->recent)
        heap_process_expect(heap->recent, record);
}

void heap_advance(struct heap *heap, uint64_t time, bool is_counting) {
    heap->context.is_counting = is_counting;
    heap->recent = NULL;
    heap->time = time;
    heap_inbox_read(&heap->inbox, time,
                    &(struct heap_reader){take_record, take_loss, expect_record, heap});
}

static void write_process(struct heap *heap, struct heap_process *process) {
    heap_totals_write(&process->totals, &heap->output);
    heap_totals_write_peaks(&process->totals, &heap->output);
}

static void count_if_unfollowed(struct heap_gaps *gaps, const struct heap_process *process) {
    if (!process->serial && !process->is_forked && !gaps->unfollowed++)
        memcpy(gaps->first_unfollowed, process->name, sizeof process->name);
}

static void end_process(struct heap *heap, uint32_t pid) {
    struct heap_process *process = map_pointer(&heap->by_pid, pid);
    if (!process)
        return;
    write_process(heap, process);
    count_if_unfollowed(&heap->gaps, process);
    if (process->serial)
        heap_inbox_release(&heap->inbox, process->serial);
    map_remove(&heap->by_serial, process->serial);
    map_remove(&heap->by_pid, pid);
    heap_process_free(process);
}

void heap_fork(struct heap *heap, const struct task_event *event) {
    if (event->pid == event->parent_pid)
        return;
    end_process(heap, event->pid);
    struct heap_process *parent = map_pointer(&heap->by_pid, event->parent_pid);
    if (parent)
        map_insert(&heap->by_pid, event->pid, NULL)->pointer =
            heap_process_new(event->pid, heap->time, parent);
}

void heap_exec(struct heap *heap, const struct name_event *event) {
    end_process(heap, event->pid);
    struct heap_process *process = heap_process_new(event->pid, heap->time, NULL);
    snprintf(process->name, sizeof process->name, "%s", event->name);
    map_insert(&heap->by_pid, event->pid, NULL)->pointer = process;
}

void heap_exit(struct heap *heap, const struct task_event *event) {
    const struct process *tracked = map_pointer(&heap->processes->by_pid, event->pid);
    const struct thread *thread = processes_find_thread(heap->processes, event->pid, event->tid);
    if (!tracked || tracked->running_threads == (thread && !thread->has_exited))
        end_process(heap, event->pid);
}

enum heap_answer heap_find(const struct heap *heap, uint32_t pid, uint64_t address,
                           struct live_block *block) {
    const struct heap_process *process = map_pointer(&heap->by_pid, pid);
    if (!process || !process->serial)
        return process && heap->time > process->born + TIME_TO_LOAD ? HEAP_NOT_FOLLOWED
                                                                    : HEAP_NO_BLOCK;
    const struct live_block *found = heap_table_find(&process->blocks->table, address);
    if (!found)
        return HEAP_NO_BLOCK;
    *block = *found;
    return HEAP_IN_BLOCK;
}

void heap_set_epoch(struct heap *heap, uint64_t epoch) {
    heap->output.epoch = epoch;
}

void heap_write_due(struct heap *heap) {
    uint64_t sums = 0;
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_serial, entry));)
        sums += ((struct heap_process *)entry->pointer)->totals.tallies.len;
    if (heap->time < heap->written_at + sums * TIME_PER_SUM)
        return;
    heap->written_at = heap->time;
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_serial, entry));)
        heap_totals_write(&((struct heap_process *)entry->pointer)->totals, &heap->output);
}

void heap_write_all(struct heap *heap) {
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_pid, entry));)
        write_process(heap, entry->pointer);
}

void heap_restart(struct heap *heap) {
    AUTO(stack_carry_end) struct stack_carry carry = stack_carry_begin(&heap->context.stacks);
    heap->context.part++;
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_pid, entry));)
        heap_process_restart(entry->pointer, map_pointer(&heap->processes->by_pid, entry->key),
                             &heap->context, &carry);
}

struct heap_gaps heap_gaps(const struct heap *heap, bool is_last) {
    struct heap_gaps gaps = heap->gaps;
    gaps.lost += heap->inbox.lost;
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_pid, entry));) {
        const struct heap_process *process = entry->pointer;
        if (is_last || heap->time > process->born + TIME_TO_LOAD)
            count_if_unfollowed(&gaps, process);
    }
    return gaps;
}
