/* Opens a file, goes through its chunks, and hands each record to the descriptor of its kind. */
#include "recording/reader.h"

#include "base/file.h"
#include "base/text.h"
#include "recording/chunk.h"
#include "recording/finished_stacks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    PIPED_SIZE_LIMIT = 1 << 30,
    PAGES_KEPT = 4 << 20, /* bytes of a mapped file that stay in memory after they were read */
};

static void reader_free(struct reader *reader) {
    for (enum id_kind kind = 0; kind < ID_KINDS; kind++)
        vec_free(&reader->ids[kind].runs);
    map_free(&reader->locks);
    vec_free(&reader->stack_depths);
    vec_free(&reader->label_depths);
}

uint64_t reader_memory_claimed(const struct reader *reader) {
    const struct recording *recording = reader->recording;
    /* A frame without a name gets its module's. */
    uint64_t frame_cost = FRAME_COST + 2 * (uint64_t)reader->longest_module_name;
    return reader->other_memory + recording->modules.len * (uint64_t)MODULE_COST +
           recording->frames.len * frame_cost + recording->stacks.len * (uint64_t)STACK_COST +
           recording->samples.len * (uint64_t)ROW_COST +
           recording->spans.len * (uint64_t)SPAN_COST +
           recording->accesses.len * (uint64_t)ACCESS_COST;
}

struct span reader_keep(struct reader *reader, struct span bytes) {
    char *copy = arena_copy(&reader->recording->module_arena, bytes.data, bytes.size);
    return (struct span){(const uint8_t *)copy, bytes.size};
}

bool reader_define(struct reader *reader, struct cursor *in, enum id_kind kind, uint64_t first_id,
                   size_t first_index, uint64_t count) {
    struct id_map *map = &reader->ids[kind];
    struct id_run *last = map->runs.len ? vec_last(&map->runs) : NULL;
    uint64_t next_id = last ? last->first_id + last->count : 0;
    if (in->failed || first_id < next_id || first_id > UINT32_MAX ||
        count >= INT32_MAX - first_index)
        cursor_fail(in);
    else if (last && first_id == next_id && first_index == last->first_index + last->count)
        last->count += (uint32_t)count;
    else
        vec_push(&map->runs, (struct id_run){first_id, (uint32_t)first_index, (uint32_t)count});
    return !in->failed;
}

bool table_open(struct cursor *in, size_t columns, struct table_reader *table) {
    *table = (struct table_reader){.first_id = cursor_uleb(in)};
    uint64_t rows = cursor_uleb(in);
    for (size_t i = 0; i < columns; i++) {
        table->columns[i] = cursor_of(cursor_blob(in));
        if (table->columns[i].left < rows)
            cursor_fail(in);
    }
    table->rows = (size_t)rows;
    return !in->failed;
}

void table_close(const struct table_reader *table, struct cursor *in) {
    for (size_t i = 0; i < ARRAY_LEN(table->columns); i++)
        if (table->columns[i].failed)
            cursor_fail(in);
}

/* The file claims too much memory, or its samples turn out not to allow summing. */
static bool reader_must_stop(const struct reader *reader) {
    return reader_memory_claimed(reader) > reader->memory_limit ||
           (reader->needs_every_sample && reader->sums.rows);
}

/* The content of one chunk. False if one of its records is not valid. */
static bool read_records(struct reader *reader, struct span records, uint32_t chunk_kind) {
    struct cursor chunk = cursor_of(records);
    while (chunk.left && !reader_must_stop(reader)) {
        uint64_t kind = cursor_uleb(&chunk);
        struct span payload = cursor_blob(&chunk);
        struct cursor in = cursor_of(payload);
        if (chunk.failed)
            return false;
        const struct record_type *const *type = record_types;
        while (*type && (*type)->kind != kind)
            type++;
        if (*type && (*type)->read)
            (*type)->read(reader, &in);
        else if (chunk_kind == CHUNK_RESOLVED)
            vec_push(&reader->recording->attachments,
                     (struct attachment){kind, reader_keep(reader, payload)});
        reader->other_memory += RECORD_COST;
        if (in.failed)
            return false;
    }
    return true;
}

static void read_chunks(struct reader *reader, struct span file, bool is_mapped,
                        const struct progress *progress) {
    struct recording *recording = reader->recording;
    AUTO(chunk_unpacker_free) struct chunk_unpacker unpacker = {0};
    struct cursor rest = cursor_at(file, FORMAT_HEADER_SIZE);
    const uint8_t *forgotten = file.data;
    for (struct chunk chunk; !reader_must_stop(reader) && chunk_next(&rest, &chunk);) {
        if (is_mapped && chunk.bytes.data - forgotten > PAGES_KEPT) {
            file_forget_pages((struct span){forgotten, (size_t)(chunk.bytes.data - forgotten)});
            forgotten = chunk.bytes.data;
            progress_show(progress, "reading", file.size - rest.left, file.size);
        }
        if (chunk.state == CHUNK_FRAMED && chunk.kind == CHUNK_RAW_STACKS) {
            vec_push(&recording->raw_stack_chunks, reader_keep(reader, chunk.bytes));
            reader->needs_every_sample = true;
            continue;
        }
        bool intact = chunk.state == CHUNK_FRAMED && chunk_unpack(&unpacker, &chunk) &&
                      read_records(reader, buffer_span(&unpacker.records), chunk.kind);
        /* A recorder that dies leaves an unfinished chunk, but a finished file has none. */
        if (!intact && (chunk.state != CHUNK_UNFINISHED || recording->complete))
            recording->damaged_chunks++;
    }
}

static struct error *check_content(const struct reader *reader) {
    if (reader_memory_claimed(reader) > reader->memory_limit)
        return error_hint(error_new("it claims more than %s of memory, which is the limit for a "
                                    "recording of %s",
                                    text_byte_size(reader->memory_limit).text,
                                    text_byte_size(reader->recording->file_size).text),
                          "record again: no recorder is known to write such a file");
    if (!reader->recording->events.len)
        return error_hint(error_new("the recording is damaged or cut off, and holds nothing"),
                          "copy the file again, or record again");
    return NULL;
}

static void reader_start(struct reader *reader, uint32_t version, size_t size) {
    struct recording *recording = memory_new(1, sizeof *recording);
    recording->format_version = version;
    recording->file_size = size;
    *reader = (struct reader){
        .recording = recording,
        .memory_limit = MEMORY_ALLOWANCE + (uint64_t)size * MEMORY_RATIO_LIMIT,
    };
    run_type.read(reader, &(struct cursor){0}); /* empty strings, in case its chunk is lost */
    vec_resize(&recording->stacks, STACK_END_COUNT);
    vec_resize(&reader->stack_depths, STACK_END_COUNT);
    vec_push(&recording->labels, (struct label_info){.text = ""});
    vec_push(&reader->label_depths, 0);
    reader_define(reader, &(struct cursor){0}, ID_LABEL, 0, 0, 1);
}

static struct error *reader_finish(struct reader *reader, struct recording **result) {
    struct recording *recording = reader->recording;
    struct error *err = check_content(reader);
    if (err) {
        recording_free(recording);
        return err;
    }
    vec_resize(&recording->usage.events, recording->events.len);
    if (recording_time_of_day(recording, 0))
        recording->run.started_unix_ns = recording_time_of_day(recording, 0);
    reader_move_frames(recording);
    finished_stacks_apply(recording, 0);
    upgrade_waits(reader);
    *result = recording;
    return NULL;
}

/* Gives neither an error nor a result if the samples turn out not to allow summing. */
static struct error *parse_once(struct span file, bool is_mapped,
                                const struct read_options *options, struct recording **result) {
    uint32_t version;
    struct error *err = chunk_read_file_header(file, &version);
    if (err)
        return err;
    AUTO(reader_free) struct reader reader;
    reader_start(&reader, version, file.size);
    if (options->detail)
        reader.sums = (struct sample_sums){*options->detail, &reader.recording->samples};
    read_chunks(&reader, file, is_mapped, &options->progress);
    sample_sums_finish(&reader.sums);
    if (!options->detail || !reader.needs_every_sample)
        return reader_finish(&reader, result);
    recording_free(reader.recording);
    return NULL;
}

struct error *recording_parse_records(struct span records, struct recording **recording) {
    AUTO(reader_free) struct reader reader;
    reader_start(&reader, FORMAT_VERSION, records.size);
    reader.recording->damaged_chunks = !read_records(&reader, records, CHUNK_RESOLVED);
    return reader_finish(&reader, recording);
}

static struct error *parse(struct span file, bool is_mapped, struct read_options options,
                           struct recording **result) {
    struct recording *recording = NULL;
    struct error *err = parse_once(file, is_mapped, &options, &recording);
    options.detail = NULL;
    if (!err && !recording)
        err = parse_once(file, is_mapped, &options, &recording);
    if (!err)
        *result = recording;
    return err;
}

struct error *recording_parse(struct span file, struct recording **recording) {
    return parse(file, false, (struct read_options){0}, recording);
}

struct error *recording_parse_with(struct span file, const struct read_options *options,
                                   struct recording **recording) {
    return parse(file, false, *options, recording);
}

static struct error *parse_pipe(int fd, const struct read_options *options,
                                struct recording **recording) {
    AUTO(buffer_free) struct buffer content = {0};
    if (fcntl(fd, F_SETFL, 0) != 0 || !file_read_fd(fd, PIPED_SIZE_LIMIT, &content))
        return error_errno(errno, "cannot read the pipe");
    return parse(buffer_span(&content), false, *options, recording);
}

static struct error *parse_file(int fd, const struct read_options *options,
                                struct recording **recording) {
    AUTO(file_unmap) struct span content = {0};
    struct error *err = file_map(fd, &content);
    return err ? err : parse(content, true, *options, recording);
}

struct error *recording_open_with(const char *path, const struct read_options *options,
                                  struct recording **recording) {
    /* Not blocking, since a FIFO may have no writer. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_errno(errno, "cannot open the file");
    struct error *err = S_ISFIFO(status.st_mode) ? parse_pipe(fd, options, recording)
                                                 : parse_file(fd, options, recording);
    if (!err)
        recording_set_owner(*recording, status.st_uid);
    return err;
}

struct error *recording_open(const char *path, struct recording **recording) {
    return recording_open_with(path, &(struct read_options){0}, recording);
}
