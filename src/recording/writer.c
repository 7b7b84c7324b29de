#include "recording/writer.h"

#include "base/file.h"
#include "base/map.h"
#include "recording/access.h"
#include "recording/chunk.h"
#include "recording/fields.h"
#include "recording/names.h"
#include "recording/raw_stack.h"
#include "recording/secrets/command_line.h"
#include "recording/stack_ids.h"

#include <errno.h>

enum {
    FULL_ROWS = 1 << 16,
    FULL_BYTES = 1 << 19,
    CLOCK_TOLERANCE_NS = 50 * 1000,
};

/* A column that is left out of the file while every row has its default. */
struct sparse_column {
    struct buffer numbers;
    uint32_t rows; /* that `numbers` covers */
};

struct table {
    uint32_t first_id, rows;
    struct buffer columns[MOST_COLUMNS];
    uint64_t state[MOST_COLUMNS]; /* of each column's encoding */

    /* Only samples have these. `accesses` holds just the rows with an access. */
    struct buffer accesses;
    uint32_t row_after_access;
    uint64_t last_address;
    struct sparse_column counts, labels;
};

struct writer {
    int fd;
    uint64_t file_size;
    struct chunk_builder chunk, raw_stacks, resolved;
    struct buffer payload;
    struct buffer run;            /* the payload of that record, which a restart writes again */
    struct chunk_builder lasting; /* the records of events and notes, for the same */
    bool has_clock;
    uint64_t clock_offset; /* of the last reading: the time of day at time 0, or 0 */

    u64_vec periods; /* by event */
    uint32_t processes, threads, modules, locks, labels;
    struct table frames, stacks, samples, spans;
    struct buffer bursts, lookaheads; /* written after the tables, whose ids they use */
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
    struct table *tables[] = {&writer->frames, &writer->stacks, &writer->samples, &writer->spans};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
        for (size_t column = 0; column < MOST_COLUMNS; column++)
            buffer_free(&tables[i]->columns[column]);
        buffer_free(&tables[i]->accesses);
        buffer_free(&tables[i]->counts.numbers);
        buffer_free(&tables[i]->labels.numbers);
        *tables[i] = (struct table){0};
    }
    buffer_free(&writer->bursts);
    buffer_free(&writer->lookaheads);
    writer->stacks.first_id = STACK_END_COUNT;
}

void writer_free(struct writer *writer) {
    if (!writer)
        return;
    free_tables(writer);
    buffer_free(&writer->run);
    chunk_builder_free(&writer->lasting);
    chunk_builder_free(&writer->chunk);
    chunk_builder_free(&writer->raw_stacks);
    chunk_builder_free(&writer->resolved);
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

static void end_resolved_record(struct writer *writer, enum record_kind kind) {
    writer_attachment(writer, kind, buffer_span(&writer->payload));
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
    writer->locks = writer->labels = 0;
    writer->has_clock = false;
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

void writer_command(struct writer *writer, uint32_t process, const char *command) {
    AUTO_FREE char *masked = command_line_mask(command);
    buffer_add_uleb(&writer->payload, process);
    fields_encode(command_fields, &(struct process_info){.command = masked}, &writer->payload);
    end_resolved_record(writer, RECORD_COMMAND);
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
    end_resolved_record(writer, RECORD_NAMES);
}

void writer_attachment(struct writer *writer, uint64_t kind, struct span bytes) {
    chunk_add_record(&writer->resolved, kind, bytes);
}

uint32_t writer_lock(struct writer *writer, const struct lock_info *lock) {
    buffer_add_uleb(&writer->payload, ++writer->locks);
    add_fact(writer, RECORD_LOCK, lock_fields, lock);
    return writer->locks;
}

uint32_t writer_label(struct writer *writer, const struct label_info *label) {
    buffer_add_uleb(&writer->payload, ++writer->labels);
    add_fact(writer, RECORD_LABEL, label_fields, label);
    return writer->labels;
}

void writer_clock(struct writer *writer, struct clock_reading reading) {
    uint64_t offset = reading.unix_ns ? reading.unix_ns - reading.time : 0;
    uint64_t change = offset > writer->clock_offset ? offset - writer->clock_offset
                                                    : writer->clock_offset - offset;
    if (writer->has_clock && change <= CLOCK_TOLERANCE_NS)
        return;
    writer->has_clock = true;
    writer->clock_offset = offset;
    add_fact(writer, RECORD_CLOCK, clock_fields, &reading);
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

/* Two offsets of one module never share a key. Those of two modules may, so the entry's value
 * holds the module beside the frame's id. */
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

static void fill_column(struct sparse_column *column, uint32_t rows, uint8_t by_default) {
    for (; column->rows < rows; column->rows++)
        buffer_add_byte(&column->numbers, by_default);
}

static void set_optional(struct sparse_column *column, uint32_t row, uint32_t number,
                         uint8_t by_default) {
    if (number == by_default)
        return;
    fill_column(column, row, by_default);
    buffer_add_uleb(&column->numbers, number);
    column->rows++;
}

void writer_sample(struct writer *writer, const struct sample *sample) {
    struct table *table = &writer->samples;
    set_optional(&table->labels, table->rows, sample->labels, 0);
    table->rows++;
    add_number(table, SAMPLE_TIME, step_encode(sample->time, &table->state[SAMPLE_TIME]));
    add_number(table, SAMPLE_THREAD, sample->thread);
    add_number(table, SAMPLE_CPU, sample->cpu);
    add_number(table, SAMPLE_EVENT, sample->event);
    add_id(table, SAMPLE_STACK, sample->stack);
    bool is_usual = sample->weight == writer->periods.items[sample->event];
    add_number(table, SAMPLE_WEIGHT, is_usual ? 0 : sample->weight);
}

void writer_sample_sum(struct writer *writer, const struct sample *sample, uint32_t count) {
    set_optional(&writer->samples.counts, writer->samples.rows, count, 1);
    writer_sample(writer, sample);
}

void writer_span(struct writer *writer, const struct time_span *span) {
    struct table *table = &writer->spans;
    table->rows++;
    add_number(table, SPAN_START, step_encode(span->start, &table->state[SPAN_START]));
    add_number(table, SPAN_DURATION, span->duration);
    add_number(table, SPAN_KIND, span->kind);
    add_number(table, SPAN_THREAD, span->thread);
    add_number(table, SPAN_OTHER_THREAD, span->other_thread);
    add_number(table, SPAN_STACK, span->stack);
    add_number(table, SPAN_LABELS, span->labels);
    add_number(table, SPAN_BASIS, span->basis);
    add_number(table, SPAN_DELAY, span->delay);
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

void writer_lookahead(struct writer *writer, const struct lookahead *ahead,
                      const struct access *hits) {
    lookahead_encode(ahead, hits, &writer->lookaheads);
}

void writer_raw_stack(struct writer *writer, const struct raw_stack *raw) {
    raw_stack_encode(raw, &writer->payload);
    chunk_add_record(&writer->raw_stacks, RECORD_RAW_STACK, buffer_span(&writer->payload));
    writer->payload.len = 0;
}

static void end_optional(struct writer *writer, struct sparse_column *column, uint32_t rows,
                         uint8_t by_default) {
    fill_column(column, column->rows ? rows : 0, by_default);
    buffer_add_blob(&writer->payload, buffer_span(&column->numbers));
    column->numbers.len = column->rows = 0;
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
    if (table->accesses.len || table->counts.rows || table->labels.rows) {
        buffer_add_blob(&writer->payload, buffer_span(&table->accesses));
        end_optional(writer, &table->counts, table->rows, 1);
        end_optional(writer, &table->labels, table->rows, 0);
    }
    table->last_address = table->accesses.len = table->row_after_access = 0;
    end_record(writer, kind);
    table->first_id += table->rows;
    table->rows = 0;
}

bool writer_is_full(const struct writer *writer) {
    return writer->frames.rows + writer->stacks.rows + writer->samples.rows + writer->spans.rows >
               FULL_ROWS ||
           writer->chunk.records.len + writer->bursts.len + writer->lookaheads.len +
                   writer->raw_stacks.records.len + writer->resolved.records.len >
               FULL_BYTES;
}

static void end_tables(struct writer *writer) {
    end_table(writer, RECORD_FRAMES, &writer->frames, FRAME_COLUMNS);
    end_table(writer, RECORD_STACKS, &writer->stacks, STACK_COLUMNS);
    end_table(writer, RECORD_SAMPLES, &writer->samples, SAMPLE_COLUMNS);
    end_table(writer, RECORD_SPANS, &writer->spans, SPAN_COLUMNS);
    if (writer->bursts.len)
        chunk_add_record(&writer->chunk, RECORD_BURSTS, buffer_span(&writer->bursts));
    if (writer->lookaheads.len)
        chunk_add_record(&writer->chunk, RECORD_LOOKAHEADS, buffer_span(&writer->lookaheads));
    writer->bursts.len = writer->lookaheads.len = 0;
}

struct span writer_records(struct writer *writer) {
    end_tables(writer);
    buffer_add(&writer->chunk.records, writer->resolved.records.items,
               writer->resolved.records.len);
    writer->resolved.records.len = 0;
    return buffer_span(&writer->chunk.records);
}

struct error *writer_flush(struct writer *writer) {
    end_tables(writer);
    AUTO(buffer_free) struct buffer out = {0};
    if (!writer->file_size)
        chunk_add_file_header(&out);
    struct error *err = chunk_pack(&writer->chunk, CHUNK_RECORDED, &out);
    err = err ? err : chunk_pack(&writer->raw_stacks, CHUNK_RAW_STACKS, &out);
    err = err ? err : chunk_pack(&writer->resolved, CHUNK_RESOLVED, &out);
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
