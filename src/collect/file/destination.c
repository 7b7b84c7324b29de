#include "collect/file/destination.h"

#include "base/file.h"
#include "base/file_rights.h"
#include "base/text.h"
#include "collect/file/name_claim.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define OLD_SUFFIX ".old"
#define ELSEWHERE "choose another place with -o FILE"

enum {
    NAME_TRIES = 100
};

bool destination_is_stdout(const char *path) {
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static struct error *cannot_write(const char *path, int cause) {
    return error_hint(error_errno(cause, "cannot write %s", path), ELSEWHERE);
}

static struct error *name_is_taken(const char *path) {
    return error_hint(error_new("another Scorch is recording into %s", path), ELSEWHERE);
}

/* As it was given, if the way to its folder from the root is closed. */
static char *full_path_of(const char *path) {
    AUTO_FREE char *folder = string_format("%.*s.", (int)(path_base(path) - path), path);
    AUTO_FREE char *real = realpath(folder, NULL);
    return real && access(real, X_OK) == 0
               ? string_format("%s/%s", real[1] ? real : "", path_base(path))
               : string_copy(path);
}

static void end_claim(struct destination *output) {
    if (output->has_claim)
        file_close(&output->claim);
    output->has_claim = false;
}

static struct error *open_stream(struct destination *output) {
    output->is_stream = true;
    /* Not blocking, since a FIFO may have no reader. */
    output->fd = destination_is_stdout(output->path)
                     ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                     : open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (output->fd < 0 && errno == ENXIO)
        return error_hint(error_new("cannot write %s: nothing reads from it", output->path),
                          "start its reader first");
    if (output->fd < 0)
        return cannot_write(output->path, errno);
    fcntl(output->fd, F_SETFL, fcntl(output->fd, F_GETFL) & ~O_NONBLOCK);
    return NULL;
}

static struct error *check_earlier_file(const char *path) {
    AUTO_CLOSE int fd = file_open_regular(path);
    if (fd < 0 && errno == ENOENT)
        return NULL;
    if (fd < 0 && errno == EMFILE)
        return cannot_write(path, errno);
    if (fd >= 0 && file_is_being_written(fd))
        return name_is_taken(path);
    AUTO_FREE char *old = string_format("%s" OLD_SUFFIX, path);
    struct stat status;
    if (lstat(old, &status) == 0 && S_ISDIR(status.st_mode))
        return cannot_write(old, EISDIR);
    /* In a folder such as /tmp, only its owner may move a file. */
    AUTO_FREE char *folder = string_format("%.*s.", (int)(path_base(path) - path), path);
    struct stat folder_status;
    if (geteuid() != 0 && lstat(path, &status) == 0 && status.st_uid != geteuid() &&
        stat(folder, &folder_status) == 0 && folder_status.st_mode & S_ISVTX &&
        folder_status.st_uid != geteuid())
        return error_hint(error_new("cannot replace %s: it belongs to another user", path),
                          ELSEWHERE);
    return NULL;
}

struct error *destination_open(struct destination *output, const char *path) {
    *output = (struct destination){.path = path, .fd = -1};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (destination_is_stdout(path))
        return open_stream(output);
    if (!exists && errno != ENOENT)
        return cannot_write(path, errno);
    if (exists && (!S_ISREG(status.st_mode) || text_starts_with(path, "/dev/fd/") ||
                   text_starts_with(path, "/proc/self/fd/")))
        return open_stream(output);
    output->has_claim = name_claim(path, &output->claim);
    struct error *err = output->has_claim ? check_earlier_file(path) : name_is_taken(path);
    if (err)
        return err;

    output->full_path = full_path_of(path);
    if (!staged_file_open(&output->staged, output->full_path))
        return cannot_write(path, errno);
    output->fd = output->staged.fd;
    file_mark_being_written(output->fd);
    return file_give_to_sudo_user(output->fd) ? NULL : cannot_write(path, errno);
}

int destination_spool(struct destination *output) {
    output->spool = output->is_stream ? NULL : spool_new(output->fd);
    return output->spool ? output->spool->fd : output->fd;
}

static void close_handle(struct destination *output) {
    if (output->has_handle)
        file_close(&output->handle);
    output->has_handle = false;
}

/* For when `fd` has become the file at `full_path`. */
static void watch_name(struct destination *output) {
    close_handle(output);
    output->handle = open(output->full_path, O_PATH | O_CLOEXEC);
    output->has_handle = output->handle >= 0;
}

struct error *destination_publish(struct destination *output) {
    if (!output->staged.path)
        return NULL;
    const char *path = output->full_path;
    AUTO_FREE char *old = string_format("%s" OLD_SUFFIX, path);
    struct stat status;
    if (lstat(path, &status) == 0 && rename(path, old) != 0)
        return error_hint(
            error_errno(errno, "cannot move %s to %s" OLD_SUFFIX, output->path, output->path),
            ELSEWHERE);
    /* A command may be quick to delete the folder. Its recording is rescued at the end. */
    if (!staged_file_publish(&output->staged, path) && !(output->spool && errno == ENOENT))
        return cannot_write(output->path, errno);
    end_claim(output);
    watch_name(output);
    return NULL;
}

void destination_finish(struct destination *output) {
    if (output->is_stream)
        destination_close(output);
    else
        file_unmark_being_written(output->fd);
}

void destination_close(struct destination *output) {
    if (output->staged.is_open)
        output->fd = -1;
    staged_file_close(&output->staged);
    file_close(&output->fd);
    end_claim(output);
    close_handle(output);
    spool_free(TAKE(output->spool));
    free(TAKE(output->full_path));
}

/* Like the recording, new folders belong to whoever ran sudo. */
static void make_folders_above(const char *path) {
    AUTO_FREE char *part = string_copy(path);
    for (char *slash = part; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(part, 0777) != 0)
            continue;
        AUTO_CLOSE int fd = open(part, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        file_give_to_sudo_user(fd);
    }
}

/* run.scorch, then run.saved-1.scorch, and so on. */
static char *numbered_name(const char *path, int number) {
    const char *base = path_base(path), *dot = strrchr(base, '.');
    if (!dot || dot == base)
        dot = base + strlen(base);
    return number ? string_format("%.*s.saved-%d%s", (int)(dot - path), path, number, dot)
                  : string_copy(path);
}

static void set_path(struct destination *output, char *path) {
    if (output->path == output->full_path || !file_is_at(output->fd, output->path))
        output->path = path;
    free(output->full_path);
    output->full_path = path;
}

/* Copies `from` to the first free name, which becomes the destination. False and errno if not. */
static bool save_near(struct destination *output, int from, const char *path) {
    for (int number = 0; number < NAME_TRIES; number++) {
        AUTO_FREE char *name = numbered_name(path, number);
        AUTO_CLOSE int fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd < 0 && errno == EEXIST)
            continue;
        if (fd < 0)
            return false;
        if (!file_give_to_sudo_user(fd) || !file_copy(from, &(uint64_t){0}, UINT64_MAX, fd) ||
            dup3(fd, output->fd, O_CLOEXEC) < 0) {
            int cause = errno;
            unlink(name);
            errno = cause;
            return false;
        }
        set_path(output, TAKE(name));
        watch_name(output);
        return true;
    }
    return false;
}

static struct error *save_again(struct destination *output, int from) {
    make_folders_above(output->full_path);
    if (save_near(output, from, output->full_path))
        return NULL;
    int cause = errno;
    const char *folders[] = {".", getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        if (!folders[i])
            continue;
        AUTO_FREE char *path = string_format("%s/%s", folders[i], path_base(output->full_path));
        if (save_near(output, from, path))
            return NULL;
    }
    return error_hint(
        error_errno(cause, "%s was deleted or replaced, and cannot be saved again", output->path),
        "record where the command does not reach, with -o FILE");
}

static bool follow_move(struct destination *output) {
    AUTO_FREE char *link =
        string_format("/proc/self/fd/%d", output->has_handle ? output->handle : output->fd);
    AUTO_FREE char *path = realpath(link, NULL);
    /* NFS keeps a deleted file that is open under such a name. */
    if (!path || !file_is_at(output->fd, path) || strncmp(path_base(path), ".nfs", 4) == 0)
        return false;
    set_path(output, TAKE(path));
    return true;
}

struct error *destination_rescue(struct destination *output, enum destination_fate *fate) {
    *fate = DESTINATION_IN_PLACE;
    if (!output->full_path)
        return NULL;
    const struct spool *spool = output->spool;
    error_free(spool_forward(output->spool)); /* the writer has heard of any failure already */
    bool was_overwritten = spool && spool->was_overwritten;
    if (was_overwritten && spool->is_partial)
        return spool_forward(output->spool);
    if (!was_overwritten && file_is_at(output->fd, output->path))
        return NULL;
    if (!was_overwritten && follow_move(output)) {
        *fate = DESTINATION_MOVED;
        return NULL;
    }
    struct stat status;
    *fate = lstat(output->full_path, &status) == 0 ? DESTINATION_REPLACED : DESTINATION_DELETED;
    struct error *err = save_again(output, was_overwritten ? spool->fd : output->fd);
    spool_free(TAKE(output->spool));
    return err;
}
