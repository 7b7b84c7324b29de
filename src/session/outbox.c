#include "session/outbox.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define SUFFIX ".scorch"
/* In the session's folder. */
#define UNFINISHED "unfinished"
#define NEXT_PART "next-part"
#define DROPPED "dropped"
#define FAILURE "then-failure"

static uint64_t get_number(const struct session_folder *folder, const char *name) {
    AUTO_FREE char *text = session_file_get(folder, name);
    uint64_t number;
    return text && text_parse_number(text, 0, UINT64_MAX, &number) ? number : 0;
}

static void put_number(const struct session_folder *folder, const char *name, uint64_t number) {
    AUTO_FREE char *text = number ? string_format("%" PRIu64, number) : NULL;
    session_file_put(folder, name, text);
}

static struct error *cannot_write(const struct session_folder *folder) {
    return error_hint(error_errno(errno, "cannot write in %s/" OUTBOX_FOLDER, folder->path),
                      "make room, or choose another folder with --dir DIR");
}

int outbox_open(const struct session_folder *folder) {
    return openat(folder->fd, OUTBOX_FOLDER, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

struct error *outbox_begin(const struct session_folder *folder) {
    put_number(folder, DROPPED, 0);
    outbox_set_failure(folder, NULL);
    if (mkdirat(folder->fd, OUTBOX_FOLDER, 0700) != 0 && errno != EEXIST)
        return cannot_write(folder);
    AUTO_CLOSE int fd = outbox_open(folder);
    return fd < 0 ? cannot_write(folder) : NULL;
}

struct outbox_listing {
    int fd;
    outbox_file_vec files;
};

static void take_file(void *context, const char *name) {
    struct outbox_listing *listing = context;
    struct stat status;
    if (text_ends_with(name, SUFFIX) &&
        fstatat(listing->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode))
        vec_push(&listing->files,
                 (struct outbox_file){.name = string_copy(name), .size = (uint64_t)status.st_size});
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct outbox_file *)a)->name, ((const struct outbox_file *)b)->name);
}

outbox_file_vec outbox_list(const struct session_folder *folder) {
    AUTO_CLOSE int fd = outbox_open(folder);
    struct outbox_listing listing = {.fd = fd};
    session_list_names(fd, take_file, &listing);
    vec_sort(&listing.files, by_name);
    return listing.files;
}

void outbox_list_free(outbox_file_vec *files) {
    vec_for_each (file, files)
        free(file->name);
    vec_free(files);
}

/* Through the descriptor, since the daemon leaves the folder that `folder->path` may count from. */
static char *path_in(const struct session_folder *folder, const char *name) {
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", folder->fd);
    AUTO_FREE char *real = realpath(link, NULL);
    return string_format("%s/%s", real ?: folder->path, name);
}

char *outbox_path(const struct session_folder *folder, const char *name) {
    AUTO_FREE char *within = string_format(OUTBOX_FOLDER "/%s", name);
    return path_in(folder, within);
}

uint64_t outbox_next_part(const struct session_folder *folder) {
    return get_number(folder, NEXT_PART);
}

void outbox_set_next_part(const struct session_folder *folder, uint64_t part) {
    put_number(folder, NEXT_PART, part);
}

/* Such as recordings/20270104T140300.250Z-web1.scorch. The caller frees it. */
static char *name_of(uint64_t unix_ns) {
    char when[32];
    struct tm utc = {0};
    struct utsname system = {0};
    gmtime_r(&(time_t){(time_t)(unix_ns / SECOND)}, &utc);
    strftime(when, sizeof when, "%Y%m%dT%H%M%S", &utc);
    uname(&system);
    for (char *slash; (slash = strchr(system.nodename, '/'));)
        *slash = '_';
    return string_format(OUTBOX_FOLDER "/%s.%03uZ-%s" SUFFIX, when,
                         (unsigned)(unix_ns % SECOND / MILLISECOND), system.nodename);
}

/* In a process of its own, which gives all its memory back. If it fails, the recording is as it
 * was, and whoever reads it looks for the names. */
static void add_names(const struct session_folder *folder, const struct session_options *options,
                      const held_file_vec *binaries) {
    pid_t pid = options->add_names ? fork() : -1;
    if (pid == 0) {
        options->add_names(options->context, path_in(folder, UNFINISHED), binaries);
        _exit(EXIT_SUCCESS);
    }
    if (pid > 0)
        waitpid(pid, NULL, 0);
}

static bool publish(const struct session_folder *folder, uint64_t started_unix_ns) {
    AUTO_FREE char *name = name_of(started_unix_ns);
    AUTO_CLOSE int fd = openat(folder->fd, UNFINISHED, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    /* The folder may have been moved away with what it held. */
    mkdirat(folder->fd, OUTBOX_FOLDER, 0700);
    return fd >= 0 && (fdatasync(fd) == 0 || errno == EINVAL) &&
           renameat(folder->fd, UNFINISHED, folder->fd, name) == 0;
}

struct error *outbox_add(const struct session_folder *folder, const struct session_options *options,
                         struct stretch stretch, const held_file_vec *binaries) {
    int fd = session_file_create(folder, UNFINISHED);
    if (fd < 0)
        return cannot_write(folder);
    struct error *err = session_join_from(folder, stretch.first_part, fd, false, &stretch.status);
    close(fd);
    if (!stretch.status.sampled_ns && !stretch.status.samples) {
        error_free(TAKE(err));
    } else if (!err) {
        add_names(folder, options, binaries);
        err = publish(folder, stretch.started_unix_ns) ? NULL : cannot_write(folder);
    }
    session_file_put(folder, UNFINISHED, NULL);
    if (!err && stretch.status.last_part)
        outbox_set_next_part(folder, stretch.status.last_part + 1);
    return err;
}

void outbox_trim(const struct session_folder *folder, const struct session_options *options,
                 const char *busy) {
    AUTO(outbox_list_free) outbox_file_vec files = outbox_list(folder);
    AUTO_CLOSE int fd = outbox_open(folder);
    uint64_t bytes = 0, dropped = 0;
    /* The last stretch of a session is a short one. */
    uint64_t most = options->keep_ns ? (options->keep_ns - 1) / options->every_ns + 2 : UINT64_MAX;
    vec_for_each (file, &files)
        bytes += file->size;
    for (size_t i = 0; i + 1 < files.len && (bytes > options->disk_limit || files.len - i > most);
         i++) {
        const struct outbox_file *file = &files.items[i];
        if ((busy && strcmp(file->name, busy) == 0) || unlinkat(fd, file->name, 0) != 0)
            continue;
        bytes -= file->size;
        dropped++;
    }
    if (dropped && options->command)
        put_number(folder, DROPPED, get_number(folder, DROPPED) + dropped);
}

void outbox_set_failure(const struct session_folder *folder, const char *text_or_null) {
    session_file_put(folder, FAILURE, text_or_null);
}

struct outbox_status outbox_status(const struct session_folder *folder) {
    AUTO(outbox_list_free) outbox_file_vec files = outbox_list(folder);
    AUTO_FREE char *failure = session_file_get(folder, FAILURE);
    struct outbox_status status = {.exists = files.len || outbox_next_part(folder),
                                   .count = files.len,
                                   .dropped = get_number(folder, DROPPED)};
    vec_for_each (file, &files)
        status.bytes += file->size;
    snprintf(status.failure, sizeof status.failure, "%s", failure ?: "");
    return status;
}
