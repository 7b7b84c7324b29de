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

void destination_watch_name(struct destination *output) {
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
    destination_watch_name(output);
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
