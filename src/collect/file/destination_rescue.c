/* Finds or saves a recording whose file was moved, deleted or replaced while it was written.
 * Nothing is put back before the run is over, since the command may count on the name being free.
 */
#include "base/file.h"
#include "base/file_rights.h"
#include "collect/file/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NAME_TRIES = 100
};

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
        destination_watch_name(output);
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
