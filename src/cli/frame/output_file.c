#include "cli/frame/output_file.h"

#include "base/file.h"
#include "base/file_rights.h"
#include "recording/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool holds_recording(const char *path) {
    AUTO_CLOSE int fd = file_open_regular(path);
    uint8_t start[FORMAT_HEADER_SIZE];
    ssize_t size = fd < 0 ? 0 : read(fd, start, sizeof start);
    bool is_perf_data = size >= 8 && memcmp(start, "PERFILE2", 8) == 0;
    return is_perf_data || (size > 0 && recording_recognise((struct span){start, (size_t)size}));
}

static struct error *cannot_write(const struct output_file *file) {
    return error_hint(error_errno(errno ? errno : EIO, "cannot write %s", file->path),
                      "another place with -o");
}

/* Takes over `fd`. */
static struct error *open_stream(struct output_file *file, int fd) {
    file->stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file->stream) {
        file_close(&fd);
        return cannot_write(file);
    }
    file->buffer = memory_new(OUTPUT_BUFFER_SIZE, 1);
    setvbuf(file->stream, file->buffer, _IOFBF, OUTPUT_BUFFER_SIZE);
    return NULL;
}

static struct error *open_staged(struct output_file *file, mode_t mode) {
    bool is_for_one_user = !(mode & 0077);
    if (!staged_file_open(&file->staged, file->path) ||
        (is_for_one_user && !file_give_to_sudo_user(file->staged.fd)))
        return cannot_write(file);
    fchmod(file->staged.fd, mode);
    return open_stream(file, fcntl(file->staged.fd, F_DUPFD_CLOEXEC, 0));
}

static struct error *open_with_mode(struct output_file *file, const char *path, mode_t mode) {
    if (!path || strcmp(path, "-") == 0) {
        *file = (struct output_file){.stream = stdout};
        return NULL;
    }
    *file = (struct output_file){.path = path};
    if (holds_recording(path))
        return error_hint(error_new("%s is a recording, and would be overwritten", path),
                          "another name after -o");
    struct stat old;
    if (lstat(path, &old) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return open_staged(file, mode & ~mask);
    }
    if (S_ISREG(old.st_mode))
        return access(path, W_OK) == 0 ? open_staged(file, old.st_mode & 0777) : cannot_write(file);
    return open_stream(file, open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, mode));
}

struct error *output_file_open(struct output_file *file, const char *path) {
    return open_with_mode(file, path, 0600);
}

struct error *output_file_open_public(struct output_file *file, const char *path) {
    return open_with_mode(file, path, 0666);
}

struct error *output_file_spare_inputs(const char *path, const struct profile *profile) {
    struct stat out, in;
    if (!path || stat(path, &out) != 0 || !S_ISREG(out.st_mode))
        return NULL;
    vec_for_each (input, &profile->inputs)
        if (stat(input->path, &in) == 0 && in.st_dev == out.st_dev && in.st_ino == out.st_ino)
            return error_hint(
                error_new("%s is a recording to be exported, and would be overwritten", path),
                "another name after -o");
    return NULL;
}

struct error *output_file_finish(struct output_file *file) {
    if (!file->path)
        return NULL;
    errno = file_stream_failure(file->stream);
    if (errno || fclose(TAKE(file->stream)) != 0 ||
        (file->staged.is_open && !staged_file_publish(&file->staged, file->path)))
        return cannot_write(file);
    return NULL;
}

void output_file_discard(struct output_file *file) {
    if (file->path && file->stream)
        fclose(file->stream);
    free(file->buffer);
    staged_file_close(&file->staged);
    *file = (struct output_file){0};
}
