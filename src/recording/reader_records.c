/* The records of a chunk, by kind, and the memory that they claim. Tables have files of their own.
 */
#include "base/file.h"
#include "recording/command_line.h"
#include "recording/fields.h"
#include "recording/heap_events.h"
#include "recording/reader.h"

#define DAMAGED "[damaged]"

/* Bytes that a part takes by the time that it is named and in a profile. */
enum {
    MODULE_COST = 3000,
    FRAME_COST = 400,
    STACK_COST = 24,
    PLACE_COST = 20,
    ROW_COST = 32,
    ACCESS_COST = 256,
    RECORD_COST = 160, /* for any other fact: a thread, a note, a symbol, a function, a string */
};

uint64_t reader_memory_claimed(const struct reader *reader) {
    const struct recording *recording = reader->recording;
    /* A frame without a name gets its module's. */
    uint64_t frame_cost = FRAME_COST + 2 * (uint64_t)reader->longest_module_name;
    return reader->other_memory + recording->modules.len * (uint64_t)MODULE_COST +
           recording->frames.len * frame_cost + recording->stacks.len * (uint64_t)STACK_COST +
           recording->samples.len * (uint64_t)ROW_COST +
           recording->accesses.len * (uint64_t)ACCESS_COST;
}

bool reader_must_stop(const struct reader *reader) {
    return reader_memory_claimed(reader) > reader->memory_limit ||
           (reader->needs_every_sample && reader->sums.rows);
}

bool id_map_add(struct id_map *map, uint64_t first_id, size_t first_index, uint64_t count) {
    struct id_run *last = map->runs.len ? vec_last(&map->runs) : NULL;
    uint64_t next_id = last ? last->first_id + last->count : 0;
    if (first_id < next_id || first_id > UINT32_MAX || count >= INT32_MAX - first_index)
        return false;
    if (last && first_id == next_id && first_index == last->first_index + last->count)
        last->count += (uint32_t)count;
    else
        vec_push(&map->runs, (struct id_run){first_id, (uint32_t)first_index, (uint32_t)count});
    return true;
}

/* The index of `id` among `items`, which get the stand-in if that is needed for the first time. */
#define FIND_OR_STAND_IN(map, id, items, ...)                                                      \
    ({                                                                                             \
        uint32_t index_ = id_map_find(map, id);                                                    \
        if (index_ == NO_INDEX && !(map)->stand_in) {                                              \
            vec_push(items, __VA_ARGS__);                                                          \
            (map)->stand_in = (uint32_t)(items)->len;                                              \
        }                                                                                          \
        index_ == NO_INDEX ? (map)->stand_in - 1 : index_;                                         \
    })

uint32_t reader_event(struct reader *reader, uint64_t id) {
    return FIND_OR_STAND_IN(&reader->events, id, &reader->recording->events,
                            (struct event_info){.name = DAMAGED, .period = 1});
}

static uint32_t reader_process(struct reader *reader, uint64_t id) {
    return FIND_OR_STAND_IN(&reader->processes, id, &reader->recording->processes,
                            (struct process_info){.name = DAMAGED, .program = ""});
}

uint32_t reader_thread(struct reader *reader, uint64_t id) {
    return FIND_OR_STAND_IN(
        &reader->threads, id, &reader->recording->threads,
        (struct thread_info){.process = reader_process(reader, UINT64_MAX), .name = DAMAGED});
}

uint32_t reader_module(struct reader *reader, uint64_t id) {
    return FIND_OR_STAND_IN(
        &reader->modules, id, &reader->recording->modules,
        (struct recorded_module){
            .info = {.kind = MODULE_UNKNOWN, .path = DAMAGED, .arch = "", .problem = ""},
            .id = UINT64_MAX,
            .held_fd = -1,
        });
}

/* Gives `id` the next index, unless its record turned out invalid. */
static bool define(struct id_map *map, uint64_t id, size_t index, struct cursor *in) {
    if (!in->failed && !id_map_add(map, id, index, 1))
        cursor_fail(in);
    return !in->failed;
}

struct span reader_keep(struct reader *reader, struct span bytes) {
    char *copy = arena_copy(&reader->recording->module_arena, bytes.data, bytes.size);
    return (struct span){(const uint8_t *)copy, bytes.size};
}

void read_run(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    fields_decode(run_fields, in, &recording->arena, &recording->run);
    /* Release 0.1.0 wrote command lines as they were. */
    AUTO_FREE char *target = command_line_mask(recording->run.target);
    recording->file_has_secret = strcmp(target, recording->run.target) != 0;
    recording->run.target = arena_string(&recording->arena, target);
}

static void read_event(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    uint64_t id = cursor_uleb(in);
    struct event_info event;
    fields_decode(event_fields, in, &recording->arena, &event);
    reader->needs_every_sample |= event.flags & EVENT_ANY_ADDRESSES || event_is_of_waits(&event) ||
                                  is_heap_event_name(event.name);
    if (id >= EVENT_LIMIT)
        cursor_fail(in);
    if (define(&reader->events, id, recording->events.len, in))
        vec_push(&recording->events, event);
}

static void read_process(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    uint64_t id = cursor_uleb(in);
    struct process_info process;
    fields_decode(process_fields, in, &recording->arena, &process);
    if (define(&reader->processes, id, recording->processes.len, in))
        vec_push(&recording->processes, process);
}

static void read_program(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    uint32_t process = reader_process(reader, cursor_uleb(in));
    fields_decode(program_fields, in, &recording->arena, &recording->processes.items[process]);
}

static void read_thread(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    uint64_t id = cursor_uleb(in);
    struct thread_info thread;
    fields_decode(thread_fields, in, &recording->arena, &thread);
    thread.process = reader_process(reader, thread.process);
    if (define(&reader->threads, id, recording->threads.len, in))
        vec_push(&recording->threads, thread);
}

static void read_module(struct reader *reader, struct cursor *in) {
    struct recording *recording = reader->recording;
    struct recorded_module module = {.id = cursor_uleb(in), .held_fd = -1};
    module_info_decode(in, &recording->module_arena, &module.info);
    reader->other_memory += module.info.segments.cap * sizeof *module.info.segments.items;
    if (strlen(path_base(module.info.path)) > reader->longest_module_name)
        reader->longest_module_name = strlen(path_base(module.info.path));
    if (recording->modules.len >= MODULE_LIMIT)
        cursor_fail(in);
    if (define(&reader->modules, module.id, recording->modules.len, in))
        vec_push(&recording->modules, module);
    else
        vec_free(&module.info.segments);
}

/* NULL if the module was lost; what belongs to it is of no use then. */
static struct recorded_module *known_module(struct reader *reader, uint64_t id) {
    uint32_t index = id_map_find(&reader->modules, id);
    return index == NO_INDEX ? NULL : &reader->recording->modules.items[index];
}

static void read_module_image(struct reader *reader, struct cursor *in) {
    struct recorded_module *module = known_module(reader, cursor_uleb(in));
    if (module)
        module->image = reader_keep(reader, cursor_blob(in));
}

static void read_symbol(struct reader *reader, struct cursor *in) {
    struct symbol_info symbol;
    fields_decode(symbol_fields, in, &reader->recording->module_arena, &symbol);
    struct recorded_module *module = known_module(reader, symbol.module);
    symbol.module = id_map_find(&reader->modules, symbol.module);
    if (module && !in->failed)
        vec_push(&module->symbols, symbol);
}

static void read_lock(struct reader *reader, struct cursor *in) {
    struct lock_info lock;
    fields_decode(lock_fields, in, NULL, &lock);
    lock.module = reader_module(reader, lock.module);
    vec_push(&reader->recording->locks, lock);
}

static void read_wait_totals(struct reader *reader, struct cursor *in) {
    wait_totals_decode(in, &reader->recording->wait_totals);
}

static void read_usage(struct reader *reader, struct cursor *in) {
    usage_decode(in, &reader->recording->usage);
}

static void read_note(struct reader *reader, struct cursor *in) {
    struct note note;
    fields_decode(note_fields, in, &reader->recording->arena, &note);
    vec_push(&reader->recording->notes, note);
}

static void read_end(struct reader *reader, struct cursor *in) {
    fields_decode(end_fields, in, NULL, &reader->recording->end);
    reader->recording->complete = true;
}

static void read_names(struct reader *reader, struct cursor *in) {
    struct recorded_module *module = known_module(reader, cursor_uleb(in));
    if (module && module->names)
        cursor_fail(in);
    if (!module || module->names)
        return;
    bool too_many;
    uint64_t room = reader->memory_limit - reader_memory_claimed(reader);
    const struct names *names = module->names =
        names_decode_within(in, room / PLACE_COST, &too_many);
    if (too_many)
        reader->other_memory += reader->memory_limit;
    if (names)
        reader->other_memory +=
            names->places.len * (uint64_t)PLACE_COST +
            (names->functions.len + names->strings.strings.len) * (uint64_t)RECORD_COST;
}

static void (*const record_readers[])(struct reader *, struct cursor *) = {
    [RECORD_RUN] = read_run,         [RECORD_EVENT] = read_event,
    [RECORD_PROCESS] = read_process, [RECORD_THREAD] = read_thread,
    [RECORD_MODULE] = read_module,   [RECORD_MODULE_IMAGE] = read_module_image,
    [RECORD_SYMBOL] = read_symbol,   [RECORD_FRAMES] = read_frames,
    [RECORD_STACKS] = read_stacks,   [RECORD_SAMPLES] = read_samples,
    [RECORD_USAGE] = read_usage,     [RECORD_NOTE] = read_note,
    [RECORD_LOCK] = read_lock,       [RECORD_WAIT_TOTALS] = read_wait_totals,
    [RECORD_END] = read_end,         [RECORD_NAMES] = read_names,
    [RECORD_BURSTS] = read_bursts,   [RECORD_PROGRAM] = read_program,
};

bool read_records(struct reader *reader, struct span records, uint32_t chunk_kind) {
    struct cursor chunk = cursor_of(records);
    while (chunk.left && !reader_must_stop(reader)) {
        uint64_t kind = cursor_uleb(&chunk);
        struct span payload = cursor_blob(&chunk);
        struct cursor in = cursor_of(payload);
        if (chunk.failed)
            return false;
        if (kind < ARRAY_LEN(record_readers) && record_readers[kind])
            record_readers[kind](reader, &in);
        else if (chunk_kind == CHUNK_RESOLVED)
            vec_push(&reader->recording->attachments,
                     (struct attachment){kind, reader_keep(reader, payload)});
        reader->other_memory += RECORD_COST;
        /* The few bytes of a frame there become a frame and a stack. */
        if (kind == RECORD_FINISHED_STACKS)
            reader->other_memory += payload.size * (uint64_t)STACK_COST;
        reader->needs_every_sample |= kind == RECORD_FINISHED_STACKS || kind == RECORD_BURSTS;
        if (in.failed)
            return false;
    }
    return true;
}
