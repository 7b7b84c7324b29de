#include "runtimes/python/snapshot.h"

#include "base/text.h"
#include "runtimes/python/remote.h"
#include "runtimes/python/threads.h"
#include "unwind/unwind.h"

enum {
    DEPTH_LIMIT = 4096, /* four times what Python allows unless it is told otherwise */
    THREAD_LIMIT = 16384,
    COMPARED_STACK = 8192,
    /* The evaluator holds the address of the next instruction, past this one and its caches. */
    LONGEST_INSTRUCTION = 64,
    RAREST_NAMING = 256, /* once in so many samples */
};

_Static_assert(sizeof(struct python_facts) <= sizeof((struct snapshot_target){0}.facts), "no room");

struct known_thread {
    struct python_thread thread;
    uint64_t serial; /* of its process's target */
    uint64_t snapshots;
    u64_vec blocks; /* that the last snapshot needed */
};

struct reader {
    struct python_memory *memory;
    struct code_cache codes;
    struct map threads; /* by tid */
    VEC(struct python_frame) frames;
};

static void *new_reader(void) {
    struct reader *reader = memory_new(1, sizeof *reader);
    reader->memory = remote_memory_new();
    return reader;
}

static void forget_threads(struct reader *reader) {
    for (struct map_entry *entry = NULL; (entry = map_next(&reader->threads, entry));) {
        vec_free(&((struct known_thread *)entry->pointer)->blocks);
        free(entry->pointer);
    }
    map_free(&reader->threads);
}

static void free_reader(void *state) {
    struct reader *reader = state;
    forget_threads(reader);
    code_cache_free(&reader->codes);
    remote_memory_free(reader->memory);
    vec_free(&reader->frames);
    free(reader);
}

static void free_snapshot(struct snapshot *base) {
    struct python_snapshot *snapshot = (struct python_snapshot *)base;
    for (size_t i = 0; i < snapshot->count; i++)
        python_code_release(snapshot->frames[i].code);
    free(snapshot->thread_name);
    free(snapshot);
}

static struct known_thread *thread_of(struct reader *reader, const struct perf_sample *sample,
                                      uint64_t serial) {
    if (reader->threads.len > THREAD_LIMIT)
        forget_threads(reader);
    struct map_entry *entry = map_insert(&reader->threads, sample->tid, NULL);
    struct known_thread *known = entry->pointer = entry->pointer ?: memory_new(1, sizeof *known);
    if (known->serial != serial || known->thread.pid != sample->pid) {
        vec_free(&known->blocks);
        *known = (struct known_thread){.thread = {.pid = sample->pid, .tid = sample->tid},
                                       .serial = serial};
    }
    return known;
}

/* Appends to the reader's frames. False if they are no stack. */
static bool walk_frames(struct reader *reader, struct python_walk *walk) {
    struct python_frame frame;
    while (reader->frames.len < DEPTH_LIMIT && python_walk_next(walk, &frame))
        vec_push(&reader->frames, frame);
    return !walk->is_broken;
}

static bool has_word_near(struct span words, uint64_t wanted, uint64_t distance) {
    for (struct cursor in = cursor_of(words); in.left;)
        if (cursor_u64(&in) - wanted + distance <= 2 * distance)
            return true;
    return false;
}

static bool sample_has_word_near(const struct perf_sample *sample, uint64_t wanted,
                                 uint64_t distance) {
    return has_word_near(sample->registers, wanted, distance) ||
           has_word_near(sample->stack, wanted, distance);
}

static struct copied_stack stack_of(const struct perf_sample *sample) {
    struct capture capture = {0};
    if (!capture_set_registers(&capture, arch_native(), false, sample->register_mask,
                               sample->registers))
        return (struct copied_stack){0};
    return (struct copied_stack){.address = capture.registers[capture.arch->sp],
                                 .bytes = sample->stack};
}

/* For a thread that may have run since its sample: its C stack is as the kernel copied it, and the
 * evaluator then had in hand the frame and the instruction that are the innermost now. */
static bool is_where_it_was(const struct python *python, const struct perf_sample *sample,
                            const struct python_frame *innermost) {
    uint8_t stack[COMPARED_STACK];
    size_t size = sample->stack.size < sizeof stack ? sample->stack.size : sizeof stack;
    return size && sample_has_word_near(sample, innermost->address, 0) &&
           (!python->layout->code.bytecode ||
            sample_has_word_near(sample, innermost->instruction, LONGEST_INSTRUCTION)) &&
           remote_memory_read_afresh(python->memory, stack_of(sample).address, stack, size) &&
           memcmp(stack, sample->stack.data, size) == 0;
}

/* Another CPU may have taken the thread over, and then its frames changed while they were read. */
static bool stood_still(const struct python *python, uint64_t position,
                        const struct python_frame *innermost) {
    const uint64_t words[] = {position, innermost->address + python->layout->frame.instruction};
    return remote_memory_is_unchanged(python->memory, words, ARRAY_LEN(words));
}

/* NULL if one of the reader's frames has no code. */
static struct python_snapshot *name_frames(struct reader *reader, const struct python *python) {
    vec_for_each (frame, &reader->frames)
        if (frame == reader->frames.items || frame->code != frame[-1].code)
            code_cache_expect(&reader->codes, python, frame->code);
    struct python_snapshot *snapshot =
        memory_new(1, sizeof *snapshot + reader->frames.len * sizeof *snapshot->frames);
    const struct cached_code *cached = NULL;
    vec_for_each (frame, &reader->frames) {
        if (!cached || frame->code != frame[-1].code)
            cached = code_cache_get(&reader->codes, python, frame);
        struct python_code *code = cached->code;
        if (!code) {
            free_snapshot(&snapshot->base);
            return NULL;
        }
        snapshot->frames[snapshot->count++] = (struct snapshot_frame){
            .code = code_is_shim(&code->header) ? NULL : python_code_retain(code),
            .offset = frame->offset,
            .is_unchecked = cached->checked_in != reader->codes.round,
            .call = frame->call,
        };
    }
    return snapshot;
}

/* The outermost frame of a thread that `threading` started is a method of its Thread. */
static char *read_thread_name(const struct python *python, const struct python_frame *outermost,
                              const struct python_code *code) {
    if (!code || !text_ends_with(code->own_name, "_bootstrap"))
        return NULL;
    char name[128];
    uint64_t self = python_word(python, outermost->address, python->layout->frame.locals);
    uint64_t string = python_attribute(python, python_untagged(self), "_name");
    return python_text(python, string, name, sizeof name) ? string_copy(name) : NULL;
}

/* A thread that renames itself mostly does so early. */
static bool is_naming_due(struct known_thread *known) {
    uint64_t count = known->snapshots++;
    return !(count & (count - 1)) || !(count % RAREST_NAMING);
}

static struct python_snapshot *read_stack(struct reader *reader, const struct python *python,
                                          const uint64_t *states, size_t count) {
    struct python_walk walk = {0};
    uint64_t position = 0;
    reader->frames.len = 0;
    for (size_t i = 0; i < count; i++) {
        walk = python_walk_begin(python, states[i]);
        position = position ?: walk.position;
        if (!walk_frames(reader, &walk))
            return NULL;
    }
    struct python_snapshot *snapshot = reader->frames.len ? name_frames(reader, python) : NULL;
    if (!snapshot)
        return NULL;
    uint64_t interpreter = python_word(python, states[0], PYTHON_THREAD_INTERPRETER);
    snapshot->is_cut = walk.next;
    snapshot->is_collecting =
        python_field(python, interpreter, python->layout->interpreter.is_collecting, 4);
    if (stood_still(python, position, &reader->frames.items[0]))
        return snapshot;
    free_snapshot(&snapshot->base);
    return NULL;
}

static struct snapshot *take(void *state, const struct snapshot_target *target,
                             const struct perf_sample *sample, bool is_held) {
    struct reader *reader = state;
    struct python_facts facts;
    memcpy(&facts, target->facts, sizeof facts);
    const struct python python = {.layout = &facts.layout, .memory = reader->memory};
    struct known_thread *known = thread_of(reader, sample, target->serial);
    code_cache_begin_round(&reader->codes, sample->pid, target->serial, sample->time);
    remote_memory_begin(reader->memory, sample->tid, stack_of(sample));
    vec_for_each (block, &known->blocks)
        remote_memory_expect(reader->memory, *block, 1);

    uint64_t states[THREAD_STATE_LIMIT];
    size_t count = python_thread_find_states(&known->thread, &python, facts.runtime, states);
    struct python_snapshot *snapshot = read_stack(reader, &python, states, count);
    remote_memory_list_used(reader->memory, &known->blocks);
    if (remote_memory_is_forbidden(reader->memory) && !snapshot) {
        snapshot = memory_new(1, sizeof *snapshot);
        snapshot->is_forbidden = true;
        return &snapshot->base;
    }
    if (!snapshot)
        return NULL;
    if (!is_held && !is_where_it_was(&python, sample, &reader->frames.items[0])) {
        free_snapshot(&snapshot->base);
        return NULL;
    }
    if (is_naming_due(known))
        snapshot->thread_name = read_thread_name(&python, vec_last(&reader->frames),
                                                 snapshot->frames[snapshot->count - 1].code);
    return &snapshot->base;
}

static bool confirm(void *state, const struct snapshot_target *target, const struct snapshot *base,
                    uint64_t now) {
    struct reader *reader = state;
    const struct python_snapshot *snapshot = (const struct python_snapshot *)base;
    struct python_facts facts;
    memcpy(&facts, target->facts, sizeof facts);
    const struct python python = {.layout = &facts.layout, .memory = reader->memory};
    remote_memory_begin(reader->memory, base->tid, (struct copied_stack){0});
    const struct snapshot_frame *frames = snapshot->frames, *end = frames + snapshot->count;
    for (const struct snapshot_frame *frame = frames; frame < end; frame++)
        if (frame->is_unchecked && frame->code && frame->code->confirmed_until < base->time)
            remote_memory_expect(reader->memory, frame->code->address, PYTHON_CODE_HEADER_SIZE);
    for (const struct snapshot_frame *frame = frames; frame < end; frame++)
        if (frame->is_unchecked && frame->code &&
            !python_code_confirm(frame->code, &python, base->time, now))
            return false;
    return true;
}

const struct snapshot_type python_snapshots = {
    .new_reader = new_reader,
    .free_reader = free_reader,
    .take = take,
    .confirm = confirm,
    .free = free_snapshot,
};
