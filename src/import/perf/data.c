#include "import/perf/data.h"

#include "base/file.h"
#include "base/file_rights.h"
#include "import/perf/order.h"
#include "import/perf/replay.h"
#include "import/perf/stream.h"

#include <errno.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 1 << 20,
    /* Pages of the mapped files count as our memory, so they are let go after this many bytes. */
    RESIDENT_BYTES = 16 << 20,
    PART_LIMIT = 8192,
    /* Stacks can be made to multiply. A real recording is smaller than its perf.data. */
    OUTPUT_ALLOWANCE = 1 << 20,
    OUTPUT_PER_BYTE = 4,
};

/* The file, or one of the files in a folder. */
struct part {
    struct span mapping; /* empty unless it is mapped */
    struct cursor rest;
    struct perf_stream stream;
    uint64_t latest_time;
};

struct conversion {
    const struct perf_source *source;
    struct perf_scene scene;
    struct perf_header header;
    struct perf_order order;
    struct perf_replay replay;
    VEC(struct part) parts;
    struct part *part; /* that is being read */
    uint64_t read_bytes, total_bytes, touched_bytes;
};

/* Of a large file, only what is near the records at hand can be resident. */
static void touch(struct conversion *conversion, size_t size) {
    conversion->touched_bytes += size;
    if (conversion->touched_bytes < RESIDENT_BYTES)
        return;
    conversion->touched_bytes = 0;
    vec_for_each (part, &conversion->parts)
        file_forget_pages(part->mapping);
    progress_show(&conversion->scene.options->progress, "importing", conversion->read_bytes >> 20,
                  conversion->total_bytes >> 20);
}

static struct error *take_in_order(void *context, struct span record, uint64_t time) {
    struct conversion *conversion = context;
    touch(conversion, record.size);
    if (writer_file_size(conversion->replay.writer) >
        OUTPUT_ALLOWANCE + OUTPUT_PER_BYTE * conversion->read_bytes)
        return error_hint(error_new("it holds far more stacks than any real recording of its size"),
                          "record again without -z");
    return perf_replay_take(&conversion->replay, record, time);
}

static struct error *take_record(void *context, struct span record, bool is_lasting) {
    struct conversion *conversion = context;
    uint32_t type = perf_record_header(record).type;
    perf_notes_pass_over(conversion->replay.omitted, type);
    /* The files of a folder do not keep in step. */
    if (type == PERF_OWN_ROUND)
        return conversion->parts.len > 1 ? NULL : perf_order_end_round(&conversion->order);
    if (type >= PERF_FIRST_OWN_RECORD)
        return perf_header_take(&conversion->header, record);
    if (!conversion->header.events.len) {
        conversion->replay.omitted[OMITTED_BROKEN_RECORDS]++;
        return NULL;
    }
    uint64_t time = perf_time_of_record(&conversion->header, record);
    conversion->part->latest_time = time ?: conversion->part->latest_time;
    return perf_order_add(&conversion->order, record, time, is_lasting);
}

static void add_part(struct conversion *conversion, struct span mapping, struct span records) {
    vec_push(&conversion->parts,
             (struct part){mapping, cursor_of(records), {take_record, conversion}});
    conversion->total_bytes += records.size;
}

static struct error *add_folder(struct conversion *conversion) {
    const char *folder = conversion->source->folder;
    if (!folder)
        return error_hint(error_new("it is only the header of a perf record --threads"),
                          "the name of the folder that holds it");
    for (unsigned i = 0; i <= PART_LIMIT; i++) {
        AUTO_FREE char *name = string_format("data.%u", i);
        AUTO_CLOSE int fd = file_open_below(folder, name);
        /* perf removes the files that stayed empty. */
        if (fd < 0 && errno == ENOENT)
            continue;
        struct span mapping = {0};
        struct error *err =
            fd < 0 ? error_errno(errno, "cannot open the file") : file_map(fd, &mapping);
        if (err)
            return error_wrap(err, "data.%u", i);
        add_part(conversion, mapping, mapping);
    }
    return NULL;
}

static struct error *feed(struct conversion *conversion, struct part *part, struct span bytes,
                          bool is_lasting) {
    conversion->part = part;
    conversion->read_bytes += bytes.size;
    touch(conversion, bytes.size);
    return perf_stream_feed(&part->stream, bytes, is_lasting);
}

/* The first part has what was there before the others began. */
static struct part *part_most_behind(struct conversion *conversion) {
    struct part *behind = NULL;
    vec_for_each (part, &conversion->parts) {
        if (!part->rest.left || part->stream.damage)
            continue;
        if (part == conversion->parts.items)
            return part;
        behind = !behind || part->latest_time < behind->latest_time ? part : behind;
    }
    return behind;
}

static struct error *read_parts(struct conversion *conversion) {
    struct error *err = NULL;
    for (struct part *part; !err && (part = part_most_behind(conversion));) {
        /* Compressed data needs smaller steps, for the parts to stay close in time. */
        size_t size =
            part->stream.decompressor || !part->latest_time ? PIECE_SIZE / 256 : PIECE_SIZE;
        err = feed(conversion, part,
                   cursor_take(&part->rest, size < part->rest.left ? size : part->rest.left), true);
    }
    return err;
}

static struct error *read_pipe(struct conversion *conversion) {
    AUTO_FREE uint8_t *piece = memory_resize(NULL, PIECE_SIZE, 1);
    struct part *part = conversion->parts.items;
    struct error *err = NULL;
    conversion->total_bytes = 0;
    while (!err && !part->stream.damage) {
        ssize_t size = read(conversion->source->pipe_fd, piece, PIECE_SIZE);
        if (!size)
            break;
        if (size > 0)
            err = feed(conversion, part, (struct span){piece, (size_t)size}, false);
        else if (errno != EINTR)
            err = error_errno(errno, "cannot read the pipe");
    }
    return err;
}

static struct error *finish(struct conversion *conversion) {
    if (!conversion->header.events.len)
        return error_hint(error_new("this perf.data ends before it tells of any event"),
                          "see what perf record said, and record again");
    bool is_complete = !conversion->header.is_cut_short;
    vec_for_each (part, &conversion->parts) {
        is_complete &= perf_stream_is_whole(&part->stream);
        if (!part->stream.damage)
            continue;
        AUTO_FREE char *text =
            string_format("the perf.data is damaged (%s), and all after that place is missing",
                          part->stream.damage);
        writer_note(conversion->replay.writer,
                    &(struct note){"damaged", text, "a fresh copy of the file"});
    }
    conversion->replay.omitted[OMITTED_ORDER] = conversion->order.late_records;
    return perf_replay_finish(&conversion->replay, is_complete);
}

/* Swaps `replaced_paths` for the longer list that it finds. */
static struct error *convert(struct perf_source *source, int fd, perf_path_set *replaced_paths) {
    struct conversion conversion = {source, source->scene, .order = {take_in_order, &conversion}};
    conversion.scene.header = &conversion.header;
    struct error *err = perf_header_parse(source->file, &conversion.header);
    perf_replay_open(&conversion.replay, &conversion.scene, fd);
    conversion.replay.binaries.replaced_paths = *replaced_paths;
    add_part(&conversion, source->is_mapped ? source->file : (struct span){0},
             conversion.header.data);
    if (!err && conversion.header.is_folder)
        err = add_folder(&conversion);
    err = err ? err : read_parts(&conversion);
    if (!err && source->pipe_fd >= 0)
        err = read_pipe(&conversion);
    err = err ? err : perf_order_finish(&conversion.order);
    err = err ? err : finish(&conversion);

    source->size = source->file.size - conversion.header.data.size + conversion.read_bytes;
    *replaced_paths = conversion.replay.binaries.replaced_paths;
    conversion.replay.binaries.replaced_paths = (perf_path_set){0};
    perf_order_free(&conversion.order);
    perf_replay_close(&conversion.replay);
    vec_for_each (part, &conversion.parts) {
        perf_stream_free(&part->stream);
        if (part != conversion.parts.items)
            file_unmap(&part->mapping);
    }
    vec_free(&conversion.parts);
    perf_header_free(&conversion.header);
    return err;
}

struct error *perf_data_convert(struct perf_source *source, int fd) {
    AUTO(dict_free) perf_path_set replaced_paths = {0};
    struct error *err = convert(source, fd, &replaced_paths);
    if (err || !replaced_paths.len)
        return err;
    if (ftruncate(fd, 0) != 0 || lseek(fd, 0, SEEK_SET) != 0)
        return error_errno(errno, "cannot write the recording");
    return convert(source, fd, &replaced_paths);
}
