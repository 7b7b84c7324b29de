#include "collect/destination.h"

#include "base/file.h"
#include "base/text.h"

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

/* Whoever typed `sudo scorch record` will want to read the result without sudo. */
static struct error *give_to_sudo_user(const struct destination *output) {
    const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");
    uint64_t uid, gid;
    if (geteuid() == 0 && user && group && text_parse_number(user, 1, UINT32_MAX - 1, &uid) &&
        text_parse_number(group, 0, UINT32_MAX - 1, &gid) &&
        fchown(output->fd, (uid_t)uid, (gid_t)gid) != 0 && errno == EDQUOT)
        return cannot_write(output->path, errno);
    return NULL;
}

static struct error *check_earlier_file(const char *path) {
    AUTO_CLOSE int fd = file_open_regular(path);
    if (fd >= 0 && file_is_being_written(fd))
        return error_hint(error_new("another Scorch is recording into %s", path), ELSEWHERE);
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
    *output = (struct destination){path, -1};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (destination_is_stdout(path))
        return open_stream(output);
    if (!exists && errno != ENOENT)
        return cannot_write(path, errno);
    if (exists && (!S_ISREG(status.st_mode) || text_starts_with(path, "/dev/fd/") ||
                   text_starts_with(path, "/proc/self/fd/")))
        return open_stream(output);
    struct error *err = exists ? check_earlier_file(path) : NULL;
    if (err)
        return err;

    char *temporary = string_format("%.*s.scorch-XXXXXX", (int)(path_base(path) - path), path);
    output->fd = mkostemp(temporary, O_CLOEXEC);
    if (output->fd < 0) {
        err = cannot_write(path, errno);
        free(temporary);
        return err;
    }
    output->temporary = temporary;
    file_mark_being_written(output->fd);
    return give_to_sudo_user(output);
}

struct error *destination_publish(struct destination *output) {
    if (!output->temporary)
        return NULL;
    AUTO_FREE char *old = string_format("%s" OLD_SUFFIX, output->path);
    struct stat status;
    if (lstat(output->path, &status) == 0 && rename(output->path, old) != 0)
        return error_hint(error_errno(errno, "cannot move %s to %s", output->path, old), ELSEWHERE);
    if (rename(output->temporary, output->path) != 0)
        return cannot_write(output->path, errno);
    free(TAKE(output->temporary));
    return NULL;
}

void destination_close(struct destination *output) {
    if (output->temporary)
        unlink(output->temporary);
    free(TAKE(output->temporary));
    file_close(&output->fd);
}
