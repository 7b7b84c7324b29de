#include "import/profile_file.h"

#include "base/file.h"
#include "base/file_rights.h"
#include "import/gunzip.h"
#include "import/perf/data.h"
#include "import/pprof/pprof.h"
#include "import/text/encoding.h"
#include "import/text/folded.h"
#include "import/text/perf_script.h"
#include "recording/chunk.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    START_SIZE = FORMAT_HEADER_SIZE + CHUNK_HEADER_SIZE,
    PIPED_SIZE_LIMIT = 1 << 30, /* of anything but a perf.data */
    GZIP_LAYER_LIMIT = 2,       /* a pprof file is gzipped already, and may have been again */
};

struct source {
    int fd;
    struct span mapping;
    uint8_t start[START_SIZE];
    struct perf_source perf; /* its `file` is the content, whatever kind that is */
};

static void source_close(struct source *source) {
    file_unmap(&source->mapping);
    file_close(&source->fd);
}

/* -1 unless it is a folder with a file that could be perf's header. */
static int open_folder_header(const char *path) {
    return file_open_below(path, "data");
}

static struct span read_start(int fd, uint8_t start[START_SIZE]) {
    size_t size = 0;
    for (ssize_t count; size < START_SIZE && (count = read(fd, start + size, START_SIZE - size));) {
        if (count < 0 && errno != EINTR)
            break;
        size += count < 0 ? 0 : (size_t)count;
    }
    return (struct span){start, size};
}

enum profile_file_kind profile_file_kind(const char *path) {
    AUTO_CLOSE int fd = strcmp(path, "-") == 0 ? -1 : file_open_regular(path);
    bool is_folder = fd < 0 && (fd = open_folder_header(path)) >= 0;
    uint8_t room[START_SIZE];
    struct span start = read_start(fd, room);
    if (!is_folder && gzip_recognise(start))
        return PROFILE_FILE_GZIP;
    return perf_recognise(start)                      ? PROFILE_FILE_PERF
           : !is_folder && recording_recognise(start) ? PROFILE_FILE_RECORDING
                                                      : PROFILE_FILE_OTHER;
}

/* A private file without a name, for what may be larger than memory. */
static int open_temporary(void) {
    int fd = open(getenv("TMPDIR") ?: "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return fd >= 0 ? fd : memfd_create("scorch", MFD_CLOEXEC);
}

/* The file form of a perf.data has to be read from its end. */
static struct error *spool(struct source *source, struct span start) {
    bool is_perf = perf_recognise(start);
    AUTO_CLOSE int copy = is_perf ? open_temporary() : memfd_create("scorch", MFD_CLOEXEC);
    uint8_t piece[1 << 16];
    uint64_t total = 0;
    for (struct span bytes = start; bytes.size;) {
        if (!is_perf && (total += bytes.size) > PIPED_SIZE_LIMIT)
            return error_hint(error_new("more than 1 GB comes through the pipe"),
                              "save it as a file");
        if (!file_write_all(copy, bytes))
            return error_hint(error_errno(errno, "cannot keep a copy of what the pipe brings"),
                              "save it as a file, or set TMPDIR");
        ssize_t size = TEMP_FAILURE_RETRY(read(source->fd, piece, sizeof piece));
        if (size < 0)
            return error_errno(errno, "cannot read the pipe");
        bytes = (struct span){piece, (size_t)size};
    }
    return file_map(copy, &source->mapping);
}

static struct error *open_pipe(struct source *source) {
    if (fcntl(source->fd, F_SETFL, fcntl(source->fd, F_GETFL) & ~O_NONBLOCK) != 0)
        return error_errno(errno, "cannot read the pipe");
    struct span start = read_start(source->fd, source->start);
    if (!perf_is_pipe_form(start))
        return spool(source, start);
    source->perf.file = start;
    source->perf.pipe_fd = source->fd;
    return NULL;
}

/* Replaces the mapping with one of what it holds. */
static struct error *unpack(struct source *source) {
    uint64_t given_size = source->mapping.size;
    for (int layer = 0; gzip_recognise(source->mapping); layer++) {
        if (layer == GZIP_LAYER_LIMIT)
            return error_hint(error_new("it is gzipped more than %d times", GZIP_LAYER_LIMIT),
                              "zcat FILE | scorch report -");
        AUTO_CLOSE int fd = open_temporary();
        struct error *err = fd < 0 ? error_errno(errno, "cannot make a file to unpack it into")
                                   : gunzip(source->mapping, given_size, fd);
        file_unmap(&source->mapping);
        if ((err = err ? err : file_map(fd, &source->mapping)))
            return err;
    }
    return NULL;
}

static struct error *source_open(struct source *source, const char *path,
                                 const struct import_options *options) {
    /* Not blocking, since a FIFO may have no writer. */
    source->fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                        : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    struct stat status;
    if (source->fd < 0 || fstat(source->fd, &status) != 0)
        return error_errno(errno, "cannot open the file");
    if (isatty(source->fd))
        return error_hint(error_new("it is a terminal"),
                          "a pipe, as in: perf record -o - COMMAND | scorch report -");
    bool is_folder = S_ISDIR(status.st_mode) && profile_file_kind(path) == PROFILE_FILE_PERF;
    if (is_folder) {
        file_close(&source->fd);
        source->fd = open_folder_header(path);
    }
    source->perf = (struct perf_source){perf_scene_of(source->fd, options), .pipe_fd = -1,
                                        .folder = is_folder ? path : NULL};
    struct error *err = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)
                            ? open_pipe(source)
                            : file_map(source->fd, &source->mapping);
    err = err ? err : unpack(source);
    source->perf.is_mapped = source->perf.pipe_fd < 0;
    if (source->perf.is_mapped)
        source->perf.file = source->mapping;
    source->perf.size = source->mapping.size;
    return err;
}

/* Formats that people may bring, and that another tool turns into one of ours. */
static struct error *refuse_known(struct span content) {
#define START(text) text, sizeof(text) - 1
    static const char packed[] = "compressed with another tool than gzip";
    static const char old_pprof[] = "a profile in one of the formats from before pprof's own";
    static const char to_pprof[] = "pprof -proto PROGRAM FILE | scorch report -";
    static const struct {
        const char *start;
        size_t size;
        const char *what, *command;
    } formats[] = {
        {START("\x28\xb5\x2f\xfd"), packed, "zstdcat FILE | scorch report -"},
        {START("\3757zXZ"), packed, "xzcat FILE | scorch report -"},
        {START("BZh9"), packed, "bzcat FILE | scorch report -"},
        {START("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), old_pprof, to_pprof}, /* of gperftools */
        {START("\0\0\0\0\3\0\0\0\0\0\0\0"), old_pprof, to_pprof},         /* with 32 bits */
        {START("heap profile: "), old_pprof, to_pprof},
        {START("heap_v2/"), old_pprof, to_pprof},
        {START("goroutine profile: "), old_pprof, to_pprof},
        {START("--- contention:"), old_pprof, to_pprof},
        {START("--- mutex:"), old_pprof, to_pprof},
    };
#undef START
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (content.size >= formats[i].size &&
            memcmp(content.data, formats[i].start, formats[i].size) == 0)
            return error_hint(error_new("it is %s", formats[i].what), "%s", formats[i].command);
    return NULL;
}

static struct error *convert_text(struct span text, int fd) {
    AUTO(buffer_free) struct buffer storage = {0};
    struct error *err = text_decode(&text, &storage);
    if (err)
        return err;
    return perf_script_recognise(text) ? perf_script_convert(text, fd) : folded_convert(text, fd);
}

/* The reader explains an empty file. */
static bool is_recording(struct span content) {
    return !content.size || (!perf_recognise(content) && recording_recognise(content));
}

static struct error *convert(struct source *source, int fd) {
    struct span content = source->perf.file;
    if (is_recording(content))
        return file_write_all(fd, content) ? NULL
                                           : error_errno(errno, "cannot write the recording");
    if (perf_recognise(content))
        return perf_data_convert(&source->perf, fd);
    const struct perf_scene *scene = &source->perf.scene;
    if (pprof_recognise(content))
        return pprof_convert(content, scene->options, scene->owner, fd);
    return refuse_known(content) ?: convert_text(content, fd);
}

struct error *profile_file_convert(const char *path, const struct import_options *options, int fd,
                                   uint32_t *owner) {
    AUTO(source_close) struct source source = {.fd = -1};
    struct error *err = source_open(&source, path, options);
    *owner = source.perf.scene.owner;
    return err ? err : convert(&source, fd);
}

static struct error *parse_converted(struct source *source, struct recording **recording) {
    AUTO_CLOSE int fd = memfd_create("scorch", MFD_CLOEXEC);
    AUTO(file_unmap) struct span converted = {0};
    struct error *err =
        fd < 0 ? error_errno(errno, "cannot make a file in memory") : convert(source, fd);
    err = err ? err : file_map(fd, &converted);
    err = err ? err : recording_parse(converted, recording);
    if (!err)
        (*recording)->file_size = source->perf.size;
    return err;
}

struct error *profile_file_open(const char *path, const struct import_options *options,
                                struct recording **recording) {
    AUTO(source_close) struct source source = {.fd = -1};
    struct error *err = source_open(&source, path, options);
    if (err)
        return err;
    err = is_recording(source.perf.file) ? recording_parse(source.perf.file, recording)
                                         : parse_converted(&source, recording);
    if (!err)
        recording_set_owner(*recording, source.perf.scene.owner);
    return err;
}
