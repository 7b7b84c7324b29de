#include "top/slice.h"

#include "base/file.h"
#include "track/process/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

struct error *slice_run_start(struct run *run, const struct plan *plan) {
    AUTO_CLOSE int fd = memfd_create("scorch-slice", MFD_CLOEXEC);
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", fd);
    struct error *err = run_prepare(run, plan, path);
    run->output.path = "memory";
    free(mounts_suspend_working_folder(fd));
    return err ? err : run_begin(run);
}

static void copy_held_files(const struct tracker *tracker, struct map *files) {
    tracker_held_files(tracker, files);
    for (struct map_entry *file = NULL; (file = map_next(files, file));)
        file->value = (uint64_t)fcntl((int)file->value, F_DUPFD_CLOEXEC, 0);
}

struct error *slice_cut(struct run *run, struct slice *slice) {
    *slice = (struct slice){0};
    int fd = run->output.fd;
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", fd);
    struct error *err = recorder_checkpoint(run->recorder);
    if (err)
        return err;
    copy_held_files(recorder_tracker(run->recorder), &slice->files);
    if (!file_read(path, SIZE_MAX / 2, &slice->bytes))
        return error_errno(errno, "cannot read the samples back");
    if (ftruncate(fd, 0) != 0 || lseek(fd, 0, SEEK_SET) != 0)
        return error_errno(errno, "cannot make room for more samples");
    return recorder_restart(run->recorder, fd, 0);
}

void slice_free(struct slice *slice) {
    for (struct map_entry *file = NULL; (file = map_next(&slice->files, file));)
        file_close(&(int){(int)file->value});
    map_free(&slice->files);
    buffer_free(&slice->bytes);
}
