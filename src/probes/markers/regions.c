#include "probes/markers/regions.h"

#include "probes/markers/message.h"
#include "track/jit/jitdump.h"
#include "track/process/processes.h"

#define UNSEEN_NAME UINT32_MAX

struct open_region {
    uint64_t start; /* of the part that is not yet written */
    uint64_t value; /* for its label: enum region_flag, and a serial number once it has pieces */
    uint32_t name;  /* UNSEEN_NAME if its beginning was lost, or was in the parent process */
};

struct marked_thread {
    uint32_t pid, tid;
    uint32_t id; /* in the recording; NOT_RECORDED if it must be looked up */
    uint64_t last_time;
    VEC(struct open_region) open;
    uint64_t too_deep; /* regions that are open beyond those */
    struct buffer message;
    char *name; /* that the program gave it, or NULL */
};

struct keyed_region {
    struct open_region region;
    uint32_t pid, tid;
    bool is_event;
};

static struct processes *processes_of(const struct region_ledger *ledger) {
    return tracker_processes(ledger->context->tracker);
}

static struct marked_thread *add_thread(struct region_ledger *ledger, uint32_t pid, uint32_t tid) {
    struct marked_thread *thread = memory_new(1, sizeof *thread);
    *thread = (struct marked_thread){.pid = pid, .tid = tid, .id = NOT_RECORDED};
    return map_insert(&ledger->threads, tid, NULL)->pointer = thread;
}

/* NULL for one that is not profiled. A block tells only the tid, which costs no system call. */
static struct marked_thread *find_thread(struct region_ledger *ledger, uint32_t tid) {
    struct marked_thread *thread = map_pointer(&ledger->threads, tid);
    const struct map *all = &processes_of(ledger)->by_pid;
    for (struct map_entry *entry = NULL; !thread && (entry = map_next(all, entry));)
        if (tracker_thread_runs(ledger->context->tracker, (uint32_t)entry->key, tid))
            thread = add_thread(ledger, (uint32_t)entry->key, tid);
    return thread;
}

static void free_thread(struct marked_thread *thread) {
    vec_free(&thread->open);
    buffer_free(&thread->message);
    free(thread->name);
    free(thread);
}

/* The kernel's name stays with the tracker, for the threads and processes that inherit it. */
static void write_name(struct region_ledger *ledger, struct marked_thread *marked) {
    struct thread *thread = processes_find_thread(processes_of(ledger), marked->pid, marked->tid);
    struct writer *writer = ledger->context->writer;
    if (!thread || !marked->name)
        return;
    thread_record(thread, writer);
    marked->id = thread->recorded_id =
        writer_thread(writer, &(struct thread_info){.process = thread->process->recorded_id,
                                                    .tid = marked->tid,
                                                    .name = marked->name});
}

static uint32_t label_of(struct region_ledger *ledger, uint32_t name, uint64_t value) {
    size_t index = 2 * (size_t)name + (value & REGION_OF_PROCESS);
    bool is_shared = value <= REGION_OF_PROCESS;
    if (index >= ledger->labels.len)
        vec_resize(&ledger->labels, index + 1);
    if (is_shared && ledger->labels.items[index])
        return ledger->labels.items[index];
    uint32_t label =
        writer_label(ledger->context->writer,
                     &(struct label_info){.key = LABEL_KEY_REGION,
                                          .value = value,
                                          .text = interned(&ledger->inbox->names, name)});
    return is_shared ? ledger->labels.items[index] = label : label;
}

/* What lay wholly in a pause is left out. */
static void write_span(struct region_ledger *ledger, struct marked_thread *thread,
                       enum span_kind kind, struct open_region region, uint64_t end) {
    if (region.name == UNSEEN_NAME || end < ledger->epoch ||
        (!ledger->is_on && region.start >= ledger->last_on && region.value <= REGION_OF_PROCESS))
        return;
    if (region.start < ledger->epoch) {
        region.start = ledger->epoch;
        region.value |= REGION_BEGAN_EARLIER;
    }
    if (thread->id == NOT_RECORDED)
        thread->id = tracker_thread_id(ledger->context->tracker, thread->pid, thread->tid);
    writer_span(ledger->context->writer,
                &(struct time_span){.start = region.start - ledger->epoch,
                                    .duration = end > region.start ? end - region.start : 0,
                                    .kind = kind,
                                    .thread = thread->id,
                                    .labels = label_of(ledger, region.name, region.value)});
}

static void write_piece(struct region_ledger *ledger, struct marked_thread *thread,
                        struct open_region *region, uint64_t end) {
    if (region->name == UNSEEN_NAME || end < ledger->epoch ||
        (!ledger->is_on && region->start >= ledger->last_on))
        return;
    if (!(region->value >> REGION_SERIAL_SHIFT))
        region->value |= ++ledger->last_serial << REGION_SERIAL_SHIFT;
    struct open_region piece = *region;
    piece.value |= REGION_GOES_ON;
    write_span(ledger, thread, SPAN_REGION, piece, end);
    region->start = end;
    region->value |= REGION_BEGAN_EARLIER;
}

static void begin_region(struct region_ledger *ledger, struct marked_thread *thread,
                         uint32_t name) {
    if (thread->open.len < REGION_DEPTH_LIMIT) {
        vec_push(&thread->open, (struct open_region){.start = thread->last_time, .name = name});
        return;
    }
    thread->too_deep++;
    ledger->faults.too_deep++;
}

static void end_region(struct region_ledger *ledger, struct marked_thread *thread) {
    if (thread->too_deep)
        thread->too_deep--;
    else if (thread->open.len)
        write_span(ledger, thread, SPAN_REGION, thread->open.items[--thread->open.len],
                   thread->last_time);
    else
        ledger->faults.never_begun++;
}

static void add_unseen_regions(struct marked_thread *thread, uint64_t count) {
    for (; count && thread->open.len < REGION_DEPTH_LIMIT; count--)
        vec_push(&thread->open, (struct open_region){.name = UNSEEN_NAME});
    thread->too_deep += count;
}

/* When those regions ended is not known, so they are dropped. Those around them are unharmed. */
static void take_loss(struct region_ledger *ledger, struct marked_thread *thread,
                      struct cursor in) {
    uint64_t counts = cursor_u64(&in), ends = counts >> 32;
    uint64_t deep = ends < thread->too_deep ? ends : thread->too_deep;
    thread->too_deep -= deep;
    for (ends -= deep; ends && thread->open.len; ends--)
        ledger->faults.dropped += thread->open.items[--thread->open.len].name != UNSEEN_NAME;
    add_unseen_regions(thread, (uint32_t)counts);
}

static void write_as_mark(struct region_ledger *ledger, struct marked_thread *thread,
                          struct open_region region) {
    write_span(ledger, thread, SPAN_MARK, region, region.start);
}

#define KEY_OF(thread, head) KEY_NUMBERS((thread)->pid), key_bytes((head)->key, sizeof(head)->key)

/* A frame that is open already stays as it is. */
static void open_keyed(struct region_ledger *ledger, struct marked_thread *thread,
                       const struct marker_message *head, uint32_t name) {
    if (ledger->keyed.len >= KEYED_REGION_LIMIT) {
        ledger->faults.dropped++;
        return;
    }
    bool is_new;
    struct keyed_region *keyed = dict_insert(&ledger->keyed, &is_new, KEY_OF(thread, head));
    if (!is_new && !keyed->is_event)
        return;
    if (!is_new)
        write_as_mark(ledger, thread, keyed->region);
    *keyed = (struct keyed_region){
        .region = {.start = thread->last_time,
                   .value = head->kind == MESSAGE_OPEN_FRAME ? REGION_OF_PROCESS : 0,
                   .name = name},
        .pid = thread->pid,
        .tid = thread->tid,
        .is_event = head->kind == MESSAGE_OPEN_EVENT,
    };
}

/* The thread that opened it, or else `other`. */
static struct marked_thread *owner_of(const struct region_ledger *ledger,
                                      const struct keyed_region *keyed,
                                      struct marked_thread *other) {
    struct marked_thread *opener = map_pointer(&ledger->threads, keyed->tid);
    return opener && opener->pid == keyed->pid ? opener : other;
}

static void close_keyed(struct region_ledger *ledger, struct marked_thread *thread,
                        const struct marker_message *head) {
    struct keyed_region *keyed = dict_find(&ledger->keyed, KEY_OF(thread, head));
    if (!keyed)
        return;
    write_span(ledger, owner_of(ledger, keyed, thread), SPAN_REGION, keyed->region,
               thread->last_time);
    dict_remove(&ledger->keyed, keyed);
}

/* Gives each record the time of the message. False unless they fill it. */
static bool date_records(uint8_t *records, size_t size, uint64_t time) {
    for (size_t at = 0; at < size;) {
        struct cursor in = cursor_at((struct span){records, size}, at + 4);
        uint32_t record_size = cursor_u32(&in);
        if (record_size < JITDUMP_RECORD_HEADER_SIZE || record_size > size - at)
            return false;
        memcpy(records + at + 8, &time, sizeof time);
        at += record_size;
    }
    return true;
}

static void take_message(struct region_ledger *ledger, struct marked_thread *thread) {
    struct marker_message head;
    memcpy(&head, thread->message.items, sizeof head);
    uint8_t *bytes = thread->message.items + sizeof head;
    struct span rest = {bytes, thread->message.len - sizeof head};
    switch (head.kind) {
    case MESSAGE_THREAD_NAME:
        free(thread->name);
        thread->name = rest.size ? string_copy_n((const char *)bytes, rest.size) : NULL;
        write_name(ledger, thread);
        break;
    case MESSAGE_OPEN_FRAME:
    case MESSAGE_OPEN_TASK:
    case MESSAGE_OPEN_EVENT:
        open_keyed(ledger, thread, &head, marker_inbox_name(ledger->inbox, rest));
        break;
    case MESSAGE_CLOSE:
        close_keyed(ledger, thread, &head);
        break;
    case MESSAGE_FRAME:
        write_span(ledger, thread, SPAN_REGION,
                   (struct open_region){.start = marker_inbox_time(ledger->inbox, head.key[0]),
                                        .value = REGION_OF_PROCESS,
                                        .name = marker_inbox_name(ledger->inbox, rest)},
                   marker_inbox_time(ledger->inbox, head.key[1]));
        break;
    case MESSAGE_JIT:
        ledger->faults.dropped += !date_records(bytes, rest.size, thread->last_time) ||
                                  !tracker_tell_jit(ledger->context->tracker, thread->pid, rest);
        buffer_free(&thread->message);
        break;
    default:
        break;
    }
}

/* A message of which a part was dropped is passed over. */
static void take_part(struct region_ledger *ledger, struct marked_thread *thread,
                      struct cursor in) {
    uint64_t word = cursor_u64(&in), size = word >> 32, before = (uint32_t)word;
    if (!before)
        thread->message.len = 0;
    if (before != thread->message.len || before >= size || size > MESSAGE_SIZE_LIMIT ||
        size < sizeof(struct marker_message))
        return;
    buffer_add(&thread->message, in.at,
               in.left < size - before ? in.left : (size_t)(size - before));
    if (thread->message.len == size)
        take_message(ledger, thread);
}

static void read_state(struct region_ledger *ledger) {
    ledger->is_on = probe_is_sampling(ledger->context);
    ledger->epoch = probe_sample_epoch(ledger->context);
}

static void steer(struct region_ledger *ledger, const struct marker_entry *entry) {
    bool pauses = entry->kind == SCORCH_PAUSE_;
    if (pauses && ledger->is_on)
        ledger->last_on = entry->time;
    ledger->has_paused |= pauses;
    probe_pause(ledger->context, pauses, entry->time);
    read_state(ledger);
}

static void take_entry(void *context, const struct marker_entry *entry) {
    struct region_ledger *ledger = context;
    if (!ledger->recent || ledger->recent->tid != entry->tid) {
        ledger->recent = find_thread(ledger, entry->tid);
        if (ledger->recent)
            ledger->recent->id = NOT_RECORDED; /* it may have been renamed */
    }
    struct marked_thread *thread = ledger->recent;
    if ((entry->kind == SCORCH_PAUSE_ || entry->kind == SCORCH_RESUME_) && (thread || !entry->tid))
        steer(ledger, entry);
    if (!thread)
        return;
    if (entry->time > thread->last_time)
        thread->last_time = entry->time;
    if (entry->kind == SCORCH_BEGIN_)
        begin_region(ledger, thread, entry->name);
    else if (entry->kind == SCORCH_END_)
        end_region(ledger, thread);
    else if (entry->kind == SCORCH_MARK_)
        write_as_mark(ledger, thread,
                      (struct open_region){.start = thread->last_time, .name = entry->name});
    else if (entry->kind == SCORCH_LOSS_)
        take_loss(ledger, thread, cursor_of(entry->payload));
    else if (entry->kind == SCORCH_MESSAGE_)
        take_part(ledger, thread, cursor_of(entry->payload));
}

void region_ledger_advance(struct region_ledger *ledger, uint64_t time) {
    ledger->recent = NULL;
    read_state(ledger);
    marker_inbox_read(ledger->inbox, time,
                      &(struct marker_reader){.take = take_entry, .context = ledger});
    if (ledger->is_on && time > ledger->last_on)
        ledger->last_on = time;
}

static void abandon(struct region_ledger *ledger, struct marked_thread *thread,
                    struct open_region *region, uint64_t time) {
    ledger->faults.never_ended += region->name != UNSEEN_NAME;
    write_piece(ledger, thread, region, time);
}

static void end_thread(struct region_ledger *ledger, uint32_t tid, uint64_t time) {
    struct marked_thread *thread = map_pointer(&ledger->threads, tid);
    if (!thread)
        return;
    while (thread->open.len)
        abandon(ledger, thread, &thread->open.items[--thread->open.len], time);
    marker_inbox_release(ledger->inbox, tid);
    map_remove(&ledger->threads, tid);
    free_thread(thread);
}

/* `tid` is the process's last thread. */
static void end_keyed(struct region_ledger *ledger, uint32_t pid, uint32_t tid, uint64_t time) {
    struct marked_thread last = {.pid = pid, .tid = tid, .id = NOT_RECORDED};
    AUTO_VEC VEC(struct keyed_region *) ended = {0};
    for (struct keyed_region *keyed = NULL; (keyed = dict_next(&ledger->keyed, keyed));)
        if (keyed->pid == pid)
            vec_push(&ended, keyed);
    vec_for_each (keyed, &ended) {
        if ((*keyed)->is_event)
            write_as_mark(ledger, owner_of(ledger, *keyed, &last), (*keyed)->region);
        else
            abandon(ledger, owner_of(ledger, *keyed, &last), &(*keyed)->region, time);
        dict_remove(&ledger->keyed, *keyed);
    }
}

/* A child may end the regions that were open when it was forked, but they are its parent's. */
void region_ledger_fork(struct region_ledger *ledger, const struct task_event *event) {
    end_thread(ledger, event->tid, event->time);
    const struct marked_thread *parent = map_pointer(&ledger->threads, event->parent_tid);
    if (parent && event->pid != event->parent_pid)
        add_unseen_regions(add_thread(ledger, event->pid, event->tid),
                           parent->open.len + parent->too_deep);
}

void region_ledger_exec(struct region_ledger *ledger, uint32_t pid, uint64_t time) {
    end_keyed(ledger, pid, pid, time);
    AUTO_VEC u32_vec tids = {0};
    for (struct map_entry *entry = NULL; (entry = map_next(&ledger->threads, entry));)
        if (((struct marked_thread *)entry->pointer)->pid == pid)
            vec_push(&tids, (uint32_t)entry->key);
    vec_for_each (tid, &tids)
        end_thread(ledger, *tid, time);
}

void region_ledger_exit(struct region_ledger *ledger, const struct task_event *event) {
    const struct process *process = map_pointer(&processes_of(ledger)->by_pid, event->pid);
    if (ledger->keyed.len && (!process || process->running_threads <= 1))
        end_keyed(ledger, event->pid, event->tid, event->time);
    end_thread(ledger, event->tid, event->time);
}

void region_ledger_write_open(struct region_ledger *ledger, uint64_t since, uint64_t now) {
    for (struct map_entry *entry = NULL; (entry = map_next(&ledger->threads, entry));) {
        struct marked_thread *thread = entry->pointer;
        for (size_t depth = thread->open.len; depth--;)
            if (thread->open.items[depth].start < since)
                write_piece(ledger, thread, &thread->open.items[depth], now);
    }
    for (struct keyed_region *keyed = NULL; (keyed = dict_next(&ledger->keyed, keyed));) {
        struct marked_thread first = {.pid = keyed->pid, .tid = keyed->pid, .id = NOT_RECORDED};
        if (!keyed->is_event && keyed->region.start < since)
            write_piece(ledger, owner_of(ledger, keyed, &first), &keyed->region, now);
    }
}

void region_ledger_restart(struct region_ledger *ledger) {
    ledger->labels.len = 0;
    for (struct map_entry *entry = NULL; (entry = map_next(&ledger->threads, entry));) {
        struct marked_thread *thread = entry->pointer;
        thread->id = NOT_RECORDED;
        write_name(ledger, thread);
    }
}

void region_ledger_free(struct region_ledger *ledger) {
    for (struct map_entry *entry = NULL; (entry = map_next(&ledger->threads, entry));)
        free_thread(entry->pointer);
    map_free(&ledger->threads);
    dict_free(&ledger->keyed);
    vec_free(&ledger->labels);
}
