#include "probes/heap/heap.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "probes/heap/bypass.h"
#include "probes/heap/inbox.h"
#include "probes/heap/process.h"

/* The more sums there are, the longer they gather, which bounds the growth of the file. */
#define TIME_PER_SUM (200 * MICROSECOND)
/* A program is sampled before its loader has started the library. */
#define TIME_TO_LOAD (250 * MILLISECOND)

enum {
    /* Past so many frames a process's stacks are shortened, which bounds the recorder's memory. */
    FRAME_BUDGET = 3 << 20,
    COST_OF_A_COPY = 20,
};

struct heap {
    struct heap_inbox inbox;
    struct processes *processes;
    struct heap_context context;
    struct heap_bypasses bypasses;
    bool inherits_blocks, has_unknown_blocks;
    uint64_t cost;
    struct map by_pid, by_serial;
    uint64_t time, written_at;
    uint64_t blind_until[HEAP_BUCKETS];
    struct heap_gaps gaps;
    /* Those of the last record, while the perf records stand still. */
    struct heap_process *recent;
    struct process *recent_tracked;
};

struct heap *heap_new(struct heap_channel *channel, struct processes *processes,
                      struct heap_stacks stacks, bool inherits_blocks) {
    struct heap *heap = memory_new(1, sizeof *heap);
    heap->inbox.channel = channel;
    heap->processes = processes;
    heap->context.stacks = stacks;
    heap->bypasses.writer = stacks.pipeline->modules->writer;
    heap->context.output = heap_output_begin(heap->bypasses.writer, channel->is_exact);
    heap->inherits_blocks = inherits_blocks;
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
    bypasses_free(&heap->bypasses);
    heap_inbox_free(&heap->inbox);
    free(heap);
}

static void forget_blocks_until(struct heap *heap, struct heap_process *process, uint64_t until) {
    heap->gaps.forgotten += process->serial != 0;
    heap_process_forget_blocks(process, &heap->context, until);
}

static void take_loss(void *context, uint32_t bucket, uint64_t until) {
    struct heap *heap = context;
    heap->blind_until[bucket] = until;
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_serial, entry));)
        if (entry->key % HEAP_BUCKETS == bucket)
            forget_blocks_until(heap, entry->pointer, until);
}

void heap_expect_unknown_blocks(struct heap *heap) {
    heap->has_unknown_blocks = true;
}

void heap_forget_blocks(struct heap *heap) {
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_pid, entry));)
        forget_blocks_until(heap, entry->pointer, heap->time);
}

/* NULL unless it has a thread. */
static struct process *tracked_process(const struct heap *heap, uint32_t pid) {
    struct process *tracked = map_pointer(&heap->processes->by_pid, pid);
    return tracked && tracked->threads.len ? tracked : NULL;
}

static bool has_file(const struct process *process, const char *names) {
    vec_for_each (mapping, &process->space.mappings)
        if (mapping->module->kind == MODULE_FILE &&
            text_is_listed(path_base(tracked(mapping->module)->path), names))
            return true;
    return false;
}

static enum heap_silence explain_silence(const struct process *process) {
    if (!process || !process->program)
        return SILENCE_UNEXPLAINED;
    if (has_file(process, "ld-musl*"))
        return SILENCE_MUSL;
    if (has_file(process, "libasan* libubsan* libtsan* liblsan* libhwasan* libclang_rt.*"))
        return SILENCE_SANITIZED;
    if (has_file(process, HEAP_LIBRARY))
        return SILENCE_UNEXPLAINED;
    if (has_file(process, "libc.so.6 libc-2.*"))
        return SILENCE_NOT_PRELOADED;
    /* A loader may have failed before it came to the C library. */
    return has_file(process, "ld-* ld.so* ld64.so* libc.so") ? SILENCE_UNEXPLAINED : SILENCE_STATIC;
}

static void count_unfollowed(const struct heap *heap, struct heap_gaps *gaps,
                             const struct heap_process *process) {
    if (gaps->unfollowed++)
        return;
    memcpy(gaps->first_unfollowed, process->name, sizeof process->name);
    gaps->first_silence = explain_silence(tracked_process(heap, process->pid));
}

static bool may_have_greeted(const struct heap_process *process, const struct heap_record *record) {
    return !process->serial && process->is_forked == (record->kind == HEAP_FORKED) &&
           process->parent_serial == record->amount;
}

/* The pid counts only if the kernel's records agree. A child of a raw clone, or one in a new
 * namespace, gives a wrong one, and is known only if it has no silent sibling. */
static struct heap_process *find_greeter(struct heap *heap, const struct heap_record *record) {
    struct heap_process *process = map_pointer(&heap->by_pid, record->address);
    if (process && may_have_greeted(process, record))
        return process;
    size_t count = 0;
    for (struct map_entry *entry = NULL;
         record->kind == HEAP_FORKED && (entry = map_next(&heap->by_pid, entry));) {
        if (may_have_greeted(entry->pointer, record)) {
            process = entry->pointer;
            count++;
        }
    }
    if (count > 1)
        count_unfollowed(heap, &heap->gaps, process);
    return count == 1 ? process : NULL;
}

static void examine_files(struct heap *heap, const struct heap_process *process) {
    const struct process *tracked = tracked_process(heap, process->pid);
    if (tracked && process->serial && !process->is_forked)
        bypasses_examine(&heap->bypasses, tracked);
}

static void take_greeting(struct heap *heap, const struct heap_record *record) {
    struct heap_process *process = find_greeter(heap, record);
    if (!process || !record->serial || map_find(&heap->by_serial, record->serial))
        return;
    process->serial = record->serial;
    map_insert(&heap->by_serial, record->serial, NULL)->pointer = process;
    uint64_t blind_until = heap->blind_until[record->serial % HEAP_BUCKETS];
    if (blind_until >= record->time)
        forget_blocks_until(heap, process, blind_until);
}

/* For the process that is `recent`. False if the record makes no sense. */
static bool take_of_process(struct heap *heap, const struct heap_record *record,
                            struct span payload) {
    struct heap_process *process = heap->recent;
    switch (record->kind) {
    case HEAP_EXITING:
        process->is_exiting = true;
        return true;
    case HEAP_OTHER_MALLOC:
        bypasses_note_malloc(&heap->bypasses, heap->recent_tracked, record->address);
        return true;
    case HEAP_OWN_BINDING:
        bypasses_note_binding(&heap->bypasses, payload);
        return true;
    case HEAP_STACK_COPY:
        heap->cost += COST_OF_A_COPY;
        break;
    case HEAP_FRAME:
    case HEAP_PYTHON_FRAME:
        if (process->stacks.len == FRAME_BUDGET)
            heap->inbox.channel->shortened[process->serial % HEAP_BUCKETS] = process->serial;
        break;
    default:
        break;
    }
    return heap_process_take(process, record, payload, heap->recent_tracked, &heap->context);
}

static void take_record(void *context, const struct heap_record *record, struct span payload) {
    struct heap *heap = context;
    heap->cost++;
    if (record->kind == HEAP_STARTED || record->kind == HEAP_FORKED) {
        take_greeting(heap, record);
        return;
    }
    if (!heap->recent || heap->recent->serial != record->serial) {
        heap->recent = map_pointer(&heap->by_serial, record->serial);
        if (!heap->recent)
            return;
        heap->recent_tracked = tracked_process(heap, heap->recent->pid);
    }
    if (heap->recent_tracked && take_of_process(heap, record, payload))
        return;
    heap->gaps.lost++;
    if (heap->recent->blind_until < heap->inbox.horizon)
        forget_blocks_until(heap, heap->recent, heap->inbox.horizon);
}

static bool take_temporary(void *context, const struct heap_record *record) {
    struct heap *heap = context;
    bool is_taken = heap->recent && heap->recent->serial == record->serial &&
                    heap->recent_tracked && heap->context.is_counting &&
                    heap_process_take_temporary(heap->recent, record);
    heap->cost += is_taken ? 2 : 0;
    return is_taken;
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
                    &(struct heap_reader){.take = take_record,
                                          .take_temporary = take_temporary,
                                          .lose = take_loss,
                                          .expect = expect_record,
                                          .context = heap});
}

static void write_process(struct heap *heap, struct heap_process *process, enum heap_end end) {
    examine_files(heap, process);
    heap_totals_write(&process->totals, &heap->context.output);
    heap_totals_write_state(&process->totals, &heap->context.output, heap->time, end);
}

static void count_if_unfollowed(const struct heap *heap, struct heap_gaps *gaps,
                                const struct heap_process *process) {
    if (!process->serial && !process->is_forked)
        count_unfollowed(heap, gaps, process);
}

/* What a process holds when it starts another program is gone with it, and is no leak. */
static void end_process(struct heap *heap, uint32_t pid, bool is_replaced) {
    struct heap_process *process = map_pointer(&heap->by_pid, pid);
    if (!process)
        return;
    if (is_replaced)
        heap_totals_release_all(&process->totals, &heap->context.output, heap->time);
    write_process(heap, process, process->is_exiting ? HEAP_END_EXITED : HEAP_END_KILLED);
    count_if_unfollowed(heap, &heap->gaps, process);
    if (process->serial)
        heap_inbox_release(&heap->inbox, process->serial);
    map_remove(&heap->by_serial, process->serial);
    map_remove(&heap->by_pid, pid);
    heap_process_free(process);
}

void heap_fork(struct heap *heap, const struct task_event *event) {
    if (event->pid == event->parent_pid)
        return;
    end_process(heap, event->pid, true);
    struct heap_process *parent = map_pointer(&heap->by_pid, event->parent_pid);
    if (parent)
        map_insert(&heap->by_pid, event->pid, NULL)->pointer =
            heap_process_new(event->pid, heap->time, parent, heap->inherits_blocks);
}

void heap_exec(struct heap *heap, const struct name_event *event) {
    end_process(heap, event->pid, true);
    struct heap_process *process = heap_process_new(event->pid, heap->time, NULL, false);
    snprintf(process->name, sizeof process->name, "%s", event->name);
    map_insert(&heap->by_pid, event->pid, NULL)->pointer = process;
}

/* A thread gets a new id in the recording with its new name. */
static void forget_thread(struct heap *heap, uint32_t pid, uint32_t tid) {
    struct heap_process *process = map_pointer(&heap->by_pid, pid);
    if (process)
        heap_process_end_thread(process, tid);
}

void heap_rename(struct heap *heap, const struct name_event *event) {
    forget_thread(heap, event->pid, event->tid);
}

void heap_exit(struct heap *heap, const struct task_event *event) {
    const struct process *tracked = map_pointer(&heap->processes->by_pid, event->pid);
    const struct thread *thread = processes_find_thread(heap->processes, event->pid, event->tid);
    if (!tracked || tracked->running_threads == (thread && !thread->has_exited))
        end_process(heap, event->pid, false);
    else
        forget_thread(heap, event->pid, event->tid);
}

enum heap_answer heap_find(const struct heap *heap, uint32_t pid, uint64_t address,
                           struct live_block *block) {
    const struct heap_process *process = map_pointer(&heap->by_pid, pid);
    if (!process || !process->serial)
        return process && heap->time > process->born + TIME_TO_LOAD ? HEAP_NOT_FOLLOWED
                                                                    : HEAP_NO_BLOCK;
    const struct live_block *found = heap_blocks_find(process->blocks, address);
    if (!found)
        return heap->has_unknown_blocks ? HEAP_NOT_FOLLOWED : HEAP_NO_BLOCK;
    *block = *found;
    return HEAP_IN_BLOCK;
}

void heap_set_epoch(struct heap *heap, uint64_t epoch) {
    heap->context.output.epoch = epoch;
}

void heap_write_due(struct heap *heap) {
    uint64_t sums = 0;
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_serial, entry));)
        sums += ((struct heap_process *)entry->pointer)->totals.tallies.len;
    if (heap->time < heap->written_at + sums * TIME_PER_SUM)
        return;
    heap->written_at = heap->time;
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_serial, entry));)
        heap_totals_write(&((struct heap_process *)entry->pointer)->totals, &heap->context.output);
}

void heap_write_all(struct heap *heap) {
    AUTO_VEC u32_vec gone = {0}; /* their exits were lost */
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_pid, entry));) {
        if (tracked_process(heap, (uint32_t)entry->key))
            write_process(heap, entry->pointer, HEAP_END_RUNNING);
        else
            vec_push(&gone, (uint32_t)entry->key);
    }
    vec_for_each (pid, &gone)
        end_process(heap, *pid, true);
}

void heap_restart(struct heap *heap) {
    AUTO(stack_carry_end) struct stack_carry carry = stack_carry_begin(&heap->context.stacks);
    heap->context.part++;
    memset(heap->context.output.end_labels, 0, sizeof heap->context.output.end_labels);
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_pid, entry));)
        heap_process_restart(entry->pointer, tracked_process(heap, (uint32_t)entry->key),
                             &heap->context, &carry);
}

uint64_t heap_cost(const struct heap *heap) {
    return heap->cost;
}

struct heap_gaps heap_gaps(const struct heap *heap, bool is_last) {
    struct heap_gaps gaps = heap->gaps;
    gaps.lost += heap->inbox.lost;
    for (struct map_entry *entry = NULL; (entry = map_next(&heap->by_pid, entry));) {
        const struct heap_process *process = entry->pointer;
        if (is_last || heap->time > process->born + TIME_TO_LOAD)
            count_if_unfollowed(heap, &gaps, process);
    }
    return gaps;
}
