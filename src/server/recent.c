#include "server/recent.h"

#include "base/cache_folder.h"
#include "base/file.h"
#include "base/staged_file.h"
#include "base/text.h"
#include "import/perf/header.h"
#include "recording/chunk.h"
#include "recording/recording.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HISTORY_LENGTH = 50,
    HISTORY_SIZE_LIMIT = 1 << 20,
    LISTED = 100,
    SNIFFED = 2000, /* in a larger folder, the other files are judged by their names */
    OPENING_LIMIT = 1 << 20,
};

struct found {
    char *path;
    struct stat status;
};

typedef VEC(struct found) found_vec;

static char *history_path(void) {
    AUTO_FREE char *folder = cache_folder();
    return folder ? string_format("%s/viewed", folder) : NULL;
}

/* The file holds paths, the latest first, each ended by a zero byte. */
static string_vec read_history(const char *file, struct buffer *content) {
    string_vec paths = {0};
    if (!file || !file_read(file, HISTORY_SIZE_LIMIT, content))
        return paths;
    const char *start = buffer_string(content);
    for (const char *at = start; at < start + content->len && paths.len < HISTORY_LENGTH;
         at += strlen(at) + 1)
        if (*at == '/')
            vec_push(&paths, at);
    return paths;
}

void recent_remember(const char *path) {
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *file = real ? history_path() : NULL;
    if (!file)
        return;
    AUTO(buffer_free) struct buffer old = {0}, new = {0};
    AUTO_VEC string_vec paths = read_history(file, &old);
    buffer_add(&new, real, strlen(real) + 1);
    vec_for_each (other, &paths)
        if (strcmp(*other, real) != 0)
            buffer_add(&new, *other, strlen(*other) + 1);
    AUTO(staged_file_close) struct staged_file staged = {0};
    if (staged_file_open(&staged, file) && file_write_all(staged.fd, buffer_span(&new)))
        staged_file_publish(&staged, file);
}

size_t recent_number(struct recent *recent, const char *path) {
    for (size_t i = 0; i < recent->paths.len; i++)
        if (strcmp(recent->paths.items[i], path) == 0)
            return i;
    vec_push(&recent->paths, string_copy(path));
    return recent->paths.len - 1;
}

const char *recent_path(const struct recent *recent, const char *number) {
    uint64_t index;
    bool is_known =
        recent->paths.len && text_parse_number(number, 0, recent->paths.len - 1, &index);
    return is_known ? recent->paths.items[index] : NULL;
}

static void add(found_vec *all, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    vec_push(all, (struct found){string_copy(path), status});
}

static bool is_recording(const char *path) {
    AUTO_CLOSE int fd = file_open_regular(path);
    uint8_t start[FORMAT_HEADER_SIZE];
    ssize_t size = fd < 0 ? 0 : read(fd, start, sizeof start);
    struct span bytes = {start, size > 0 ? (size_t)size : 0};
    return bytes.size && (recording_recognise(bytes) || perf_recognise(bytes));
}

static void add_folder(found_vec *all, const char *folder) {
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    size_t sniffed = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (*name == '.' || entry->d_type == DT_DIR ||
            (!strstr(name, ".scorch") && !strstr(name, "perf.data") && sniffed++ >= SNIFFED))
            continue;
        AUTO_FREE char *path = string_format("%s/%s", folder[1] ? folder : "", name);
        if (is_recording(path))
            add(all, path);
    }
    closedir(listing);
}

static int latest_first(const void *first, const void *second) {
    const struct stat *a = &((const struct found *)first)->status;
    const struct stat *b = &((const struct found *)second)->status;
    return COMPARE(b->st_mtim.tv_sec, a->st_mtim.tv_sec)
               ?: COMPARE(b->st_mtim.tv_nsec, a->st_mtim.tv_nsec) ?: COMPARE(a->st_ino, b->st_ino);
}

/* The first chunk says what was recorded, and any prefix of a recording opens. */
static struct recording *read_opening(int fd) {
    AUTO(file_unmap) struct span file = {0};
    error_free(file_map(fd, &file));
    if (file.size <= FORMAT_HEADER_SIZE)
        return NULL;
    struct cursor chunks =
        cursor_of((struct span){file.data + FORMAT_HEADER_SIZE, file.size - FORMAT_HEADER_SIZE});
    struct chunk first;
    struct recording *opening = NULL;
    if (recording_recognise(file) && chunk_next(&chunks, &first) && first.state == CHUNK_FRAMED &&
        first.plain_size <= OPENING_LIMIT)
        error_free(recording_parse((struct span){file.data, FORMAT_HEADER_SIZE + first.bytes.size},
                                   &opening));
    return opening;
}

static void describe(struct recent *recent, const struct found *found, struct json *json) {
    AUTO_CLOSE int fd = file_open_regular(found->path);
    struct recording *opening = fd < 0 ? NULL : read_opening(fd);
    AUTO_FREE char *target = string_format("%.500s", opening ? opening->run.target : "");
    json_object(json, NULL);
    json_uint(json, "number", recent_number(recent, found->path));
    json_string(json, "path", found->path);
    json_uint(json, "size", (uint64_t)found->status.st_size);
    /* A copy has a new time of its own, which counts only where the file tells no other. */
    uint64_t started_ns = opening ? opening->run.started_unix_ns : 0;
    struct timespec modified = found->status.st_mtim;
    json_int(json, "recorded_unix_ms",
             started_ns ? (int64_t)(started_ns / 1000000)
                        : (int64_t)modified.tv_sec * 1000 + modified.tv_nsec / 1000000);
    json_bool(json, "is_being_written", fd >= 0 && file_is_being_written(fd));
    json_string(json, "target", target);
    json_bool(json, "is_attached", opening && opening->run.target_kind == TARGET_PROCESSES);
    json_string(json, "host", opening ? opening->run.host : "");
    json_end_object(json);
    recording_free(opening);
}

void recent_list(struct recent *recent, const char *folder, struct json *json) {
    AUTO_VEC found_vec all = {0};
    AUTO_FREE char *file = history_path();
    AUTO(buffer_free) struct buffer content = {0};
    AUTO_VEC string_vec history = read_history(file, &content);
    vec_for_each (path, &history)
        add(&all, *path);
    add_folder(&all, folder);
    vec_sort(&all, latest_first);
    size_t count = 0;
    json_array(json, "recordings");
    vec_for_each (found, &all) {
        bool is_again = found > all.items && found->status.st_ino == found[-1].status.st_ino &&
                        found->status.st_dev == found[-1].status.st_dev;
        if (!is_again && count++ < LISTED)
            describe(recent, found, json);
        free(found->path);
    }
    json_end_array(json);
    json_uint(json, "left_out", count > LISTED ? count - LISTED : 0);
}

void recent_free(struct recent *recent) {
    vec_for_each (path, &recent->paths)
        free(*path);
    vec_free(&recent->paths);
}
