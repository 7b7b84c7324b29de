#include "recording/writer.h"

#include "base/file.h"
#include "base/map.h"
#include "recording/access.h"
#include "recording/chunk.h"
#include "recording/command_line.h"
#include "recording/fields.h"
#include "recording/names.h"
#include "recording/raw_stack.h"
#include "recording/stack_ids.h"

#include <errno.h>

enum {
    FULL_ROWS = 1 << 16,
    FULL_BYTES = 1 << 19,
};

struct table {
    uint32_t first_id, rows;
    struct buffer columns[SAMPLE_COLUMNS];
    uint64_t state[SAMPLE_COLUMNS]; /* of each column's encoding */

    /* Of samples: a trailing column that has only the rows with an access. */
    struct buffer accesses;
    uint32_t row_after_access;
    uint64_t last_address;
    /* And one after that, which is absent while every row is one sample. */
    struct buffer counts;
    uint32_t counted_rows;
};

struct writer {
    int fd;
    uint64_t file_size;
    struct chunk_builder chunk, raw_stacks, names;
    struct buffer payload;
    struct buffer run;            /* its payload, for a restart */
    struct chunk_builder lasting; /* likewise the records of events and notes */

    u64_vec periods; /* by event */
    uint32_t processes, threads, modules;
    struct table frames, stacks, samples;
    struct buffer bursts; /* they wait for the tables that they refer to */
    size_t remembered;
    struct map frame_ids;
    struct stack_ids stack_ids;
};

struct writer *writer_new(int fd, size_t remembered) {
    struct writer *writer = memory_new(1, sizeof *writer);
    writer->fd = fd;
    writer->remembered = remembered;
    writer->stacks.first_id = STACK_END_COUNT;
    return writer;
}

static void free_tables(struct writer *writer) {
    map_free(&writer->frame_ids);
    stack_ids_free(&writer->stack_ids);
    for (size_t i = 0; i < SAMPLE_COLUMNS; i++) {
        buffer_free(&writer->frames.columns[i]);
        buffer_free(&writer->stacks.columns[i]);
        buffer_free(&writer->samples.columns[i]);
    }
    buffer_free(&writer->samples.accesses);
    buffer_free(&writer->samples.counts);
    buffer_free(&writer->bursts);
    writer->frames = writer->samples = (struct table){0};
    writer->stacks = (struct table){.first_id = STACK_END_COUNT};
}

void writer_free(struct writer *writer) {
    if (!writer)
        return;
    free_tables(writer);
    buffer_free(&writer->run);
    chunk_builder_free(&writer->lasting);
    chunk_builder_free(&writer->chunk);
    chunk_builder_free(&writer->raw_stacks);
    chunk_builder_free(&writer->names);
    buffer_free(&writer->payload);
    vec_free(&writer->periods);
    free(writer);
}

/* Turns what is in `payload` into a record. */
static void end_record(struct writer *writer, enum record_kind kind) {
    chunk_add_record(&writer->chunk, kind, buffer_span(&writer->payload));
    if (kind == RECORD_EVENT || kind == RECORD_NOTE)
        chunk_add_record(&writer->lasting, kind, buffer_span(&writer->payload));
    writer->payload.len = 0;
}

static void add_fact(struct writer *writer, enum record_kind kind, const struct field *fields,
                     const void *fact) {
    fields_encode(fields, fact, &writer->payload);
    end_record(writer, kind);
}

void writer_run(struct writer *writer, const struct run_info *run) {
    AUTO_FREE char *target = command_line_mask(run->target ? run->target : "");
    struct run_info masked = *run;
    masked.target = target;
    writer->run.len = 0;
    fields_encode(run_fields, &masked, &writer->run);
    chunk_add_record(&writer->chunk, RECORD_RUN, buffer_span(&writer->run));
}

void writer_restart(struct writer *writer, int fd, uint64_t started_unix_ns) {
    writer->fd = fd;
    writer->file_size = writer->processes = writer->threads = writer->modules = 0;
    free_tables(writer);
    AUTO(arena_free) struct arena arena = {0};
    struct cursor in = cursor_of(buffer_span(&writer->run));
    struct run_info run;
    fields_decode(run_fields, &in, &arena, &run);
    run.started_unix_ns = started_unix_ns;
    writer_run(writer, &run);
    buffer_add(&writer->chunk.records, writer->lasting.records.items, writer->lasting.records.len);
}

uint8_t writer_event(struct writer *writer, const struct event_info *event) {
    buffer_add_uleb(&writer->payload, writer->periods.len);
    add_fact(writer, RECORD_EVENT, event_fields, event);
    vec_push(&writer->periods, event->period);
    return (uint8_t)(writer->periods.len - 1);
}

uint32_t writer_process(struct writer *writer, const struct process_info *process) {
    buffer_add_uleb(&writer->payload, writer->processes);
    add_fact(writer, RECORD_PROCESS, process_fields, process);
    return writer->processes++;
}

void writer_program(struct writer *writer, uint32_t process, const char *path) {
    buffer_add_uleb(&writer->payload, process);
    add_fact(writer, RECORD_PROGRAM, program_fields, &(struct process_info){.program = path});
}

uint32_t writer_thread(struct writer *writer, const struct thread_info *thread) {
    buffer_add_uleb(&writer->payload, writer->threads);
    add_fact(writer, RECORD_THREAD, thread_fields, thread);
    return writer->threads++;
}

uint32_t writer_module(struct writer *writer, const struct module_info *module) {
    buffer_add_uleb(&writer->payload, writer->modules);
    module_info_encode(module, &writer->payload);
    end_record(writer, RECORD_MODULE);
    return writer->modules++;
}

void writer_module_image(struct writer *writer, uint32_t module, struct span image) {
    buffer_add_uleb(&writer->payload, module);
    buffer_add_blob(&writer->payload, image);
    end_record(writer, RECORD_MODULE_IMAGE);
}

void writer_symbol(struct writer *writer, const struct symbol_info *symbol) {
    add_fact(writer, RECORD_SYMBOL, symbol_fields, symbol);
}

void writer_names(struct writer *writer, uint32_t module, const struct names *names) {
    buffer_add_uleb(&writer->payload, module);
    names_encode(names, &writer->payload);
    chunk_add_record(&writer->names, RECORD_NAMES, buffer_span(&writer->payload));
    writer->payload.len = 0;
}

void writer_attachment(struct writer *writer, uint64_t kind, struct span bytes) {
    chunk_add_record(&writer->names, kind, bytes);
}

void writer_lock(struct writer *writer, const struct lock_info *lock) {
    add_fact(writer, RECORD_LOCK, lock_fields, lock);
}

void writer_wait_totals(struct writer *writer, const struct wait_totals *totals) {
    wait_totals_encode(totals, &writer->payload);
    end_record(writer, RECORD_WAIT_TOTALS);
}

void writer_usage(struct writer *writer, const struct usage *usage) {
    usage_encode(usage, &writer->payload);
    end_record(writer, RECORD_USAGE);
}

void writer_note(struct writer *writer, const struct note *note) {
    add_fact(writer, RECORD_NOTE, note_fields, note);
}

void writer_end(struct writer *writer, const struct run_end *end) {
    add_fact(writer, RECORD_END, end_fields, end);
}

static void add_number(struct table *table, size_t column, uint64_t number) {
    buffer_add_uleb(&table->columns[column], number);
}

static void add_id(struct table *table, size_t column, uint64_t id) {
    add_number(table, column, id_encode(id, &table->state[column]));
}

/* For one module the key is unique to the offset; the value tells modules apart. */
static uint64_t frame_key(uint32_t module, uint64_t offset) {
    return offset ^ hash_u64(module);
}

void writer_prefetch_frame(const struct writer *writer, uint32_t module, uint64_t offset) {
    map_prefetch(&writer->frame_ids, frame_key(module, offset));
}

uint32_t writer_frame(struct writer *writer, uint32_t module, uint64_t offset,
                      uint32_t into_function, bool *is_new) {
    if (writer->frame_ids.len >= writer->remembered) {
        map_free(&writer->frame_ids);
        stack_ids_free(&writer->stack_ids);
    }
    uint64_t key = frame_key(module, offset);
    bool added = true;
    struct map_entry unremembered, *entry = &unremembered;
    if (key != MAP_NO_KEY)
        entry = map_insert(&writer->frame_ids, key, &added);
    added = added || entry->value >> 32 != module;
    if (added) {
        struct table *table = &writer->frames;
        entry->value = map_pair(module, table->first_id + table->rows++);
        add_number(table, FRAME_MODULE, module);
        add_number(table, FRAME_OFFSET, step_encode(offset, &table->state[FRAME_OFFSET]));
        add_number(table, FRAME_INTO_FUNCTION, into_function);
    }
    if (is_new)
        *is_new = added;
    return (uint32_t)entry->value;
}

uint32_t writer_new_stack(struct writer *writer, uint32_t parent, uint32_t frame) {
    struct table *table = &writer->stacks;
    uint32_t id = table->first_id + table->rows++;
    add_number(table, STACK_PARENT, id - 1 - parent);
    add_id(table, STACK_FRAME, frame);
    return id;
}

uint32_t writer_stack(struct writer *writer, uint32_t parent, uint32_t frame) {
    if (stack_ids_size(&writer->stack_ids) >= writer->remembered)
        stack_ids_free(&writer->stack_ids);
    uint32_t new_id = writer->stacks.first_id + writer->stacks.rows;
    uint32_t id = stack_ids_find_or_add(&writer->stack_ids, parent, frame, new_id);
    return id == new_id ? writer_new_stack(writer, parent, frame) : id;
}

uint32_t writer_find_frame(const struct writer *writer, uint32_t module, uint64_t offset) {
    const struct map_entry *entry = map_find(&writer->frame_ids, frame_key(module, offset));
    return entry && entry->value >> 32 == module ? (uint32_t)entry->value : WRITER_NO_ID;
}

uint32_t writer_find_stack(const struct writer *writer, uint32_t parent, uint32_t frame) {
    uint32_t id;
    return stack_ids_find(&writer->stack_ids, parent, frame, &id) ? id : WRITER_NO_ID;
}

void writer_sample(struct writer *writer, const struct sample *sample) {
    struct table *table = &writer->samples;
    table->rows++;
    add_number(table, SAMPLE_TIME, step_encode(sample->time, &table->state[SAMPLE_TIME]));
    add_number(table, SAMPLE_THREAD, sample->thread);
    add_number(table, SAMPLE_CPU, sample->cpu);
    add_number(table, SAMPLE_EVENT, sample->event);
    add_id(table, SAMPLE_STACK, sample->stack);
    bool is_usual = sample->weight == writer->periods.items[sample->event];
    add_number(table, SAMPLE_WEIGHT, is_usual ? 0 : sample->weight);
}

static void count_single_samples(struct table *table) {
    for (; table->counted_rows < table->rows; table->counted_rows++)
        buffer_add_uleb(&table->counts, 1);
}

void writer_sample_sum(struct writer *writer, const struct sample *sample, uint32_t count) {
    struct table *table = &writer->samples;
    if (count != 1) {
        count_single_samples(table);
        buffer_add_uleb(&table->counts, count);
        table->counted_rows++;
    }
    writer_sample(writer, sample);
}

void writer_access(struct writer *writer, const struct access *access) {
    struct table *table = &writer->samples;
    buffer_add_uleb(&table->accesses, table->rows - table->row_after_access);
    table->row_after_access = table->rows + 1;
    access_encode(access, &table->last_address, &table->accesses);
}

void writer_burst(struct writer *writer, const struct burst *burst, const struct access *hits) {
    burst_encode(burst, hits, &writer->bursts);
}

void writer_raw_stack(struct writer *writer, const struct raw_stack *raw) {
    raw_stack_encode(raw, &writer->payload);
    chunk_add_record(&writer->raw_stacks, RECORD_RAW_STACK, buffer_span(&writer->payload));
    writer->payload.len = 0;
}

static void end_table(struct writer *writer, enum record_kind kind, struct table *table,
                      size_t columns) {
    if (!table->rows)
        return;
    buffer_add_uleb(&writer->payload, table->first_id);
    buffer_add_uleb(&writer->payload, table->rows);
    for (size_t i = 0; i < columns; i++) {
        buffer_add_blob(&writer->payload, buffer_span(&table->columns[i]));
        table->columns[i].len = 0;
        table->state[i] = 0;
    }
    if (table->accesses.len || table->counts.len)
        buffer_add_blob(&writer->payload, buffer_span(&table->accesses));
    if (table->counts.len) {
        count_single_samples(table);
        buffer_add_blob(&writer->payload, buffer_span(&table->counts));
    }
    table->counts.len = table->counted_rows = 0;
    table->last_address = table->accesses.len = table->row_after_access = 0;
    end_record(writer, kind);
    table->first_id += table->rows;
    table->rows = 0;
}

bool writer_is_full(const struct writer *writer) {
    return writer->frames.rows + writer->stacks.rows + writer->samples.rows > FULL_ROWS ||
           writer->chunk.records.len + writer->raw_stacks.records.len + writer->names.records.len >
               FULL_BYTES;
}

static void end_tables(struct writer *writer) {
    end_table(writer, RECORD_FRAMES, &writer->frames, FRAME_COLUMNS);
    end_table(writer, RECORD_STACKS, &writer->stacks, STACK_COLUMNS);
    end_table(writer, RECORD_SAMPLES, &writer->samples, SAMPLE_COLUMNS);
    if (writer->bursts.len)
        chunk_add_record(&writer->chunk, RECORD_BURSTS, buffer_span(&writer->bursts));
    writer->bursts.len = 0;
}

struct span writer_records(struct writer *writer) {
    end_tables(writer);
    buffer_add(&writer->chunk.records, writer->names.records.items, writer->names.records.len);
    writer->names.records.len = 0;
    return buffer_span(&writer->chunk.records);
}

struct error *writer_flush(struct writer *writer) {
    end_tables(writer);
    AUTO(buffer_free) struct buffer out = {0};
    if (!writer->file_size)
        chunk_add_file_header(&out);
    struct error *err = chunk_pack(&writer->chunk, CHUNK_RECORDED, &out);
    err = err ? err : chunk_pack(&writer->raw_stacks, CHUNK_RAW_STACKS, &out);
    err = err ? err : chunk_pack(&writer->names, CHUNK_RESOLVED, &out);
    if (err)
        return err;
    if (!file_write_all(writer->fd, buffer_span(&out)))
        return error_hint(error_errno(errno, "cannot write the recording"),
                          "make room, or record elsewhere with -o FILE");
    writer->file_size += out.len;
    return NULL;
}

uint64_t writer_file_size(const struct writer *writer) {
    return writer->file_size;
}
