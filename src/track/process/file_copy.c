#include "track/process/file_copy.h"

#include "base/file.h"
#include "track/process/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum {
    PREFER_DISK_FROM = 64 << 20,
    SHARE_OF_FREE_DISK = 4, /* one copy takes at most one part in so many */
    SHARE_OF_MEMORY = 16,
};

static int open_on_disk(uint64_t size) {
    AUTO_CLOSE int fd = open("/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    struct statvfs disk;
    return fd >= 0 && !mount_is_removable(fd, NO_MOUNT) && fstatvfs(fd, &disk) == 0 &&
                   size < (uint64_t)disk.f_bavail * disk.f_frsize / SHARE_OF_FREE_DISK
               ? file_take(&fd)
               : -1;
}

static int open_in_memory(uint64_t size) {
    struct sysinfo machine;
    return sysinfo(&machine) == 0 &&
                   size < (uint64_t)machine.totalram * machine.mem_unit / SHARE_OF_MEMORY
               ? memfd_create("scorch", MFD_CLOEXEC)
               : -1;
}

bool file_copy_begin(struct mapped_file *file) {
    uint64_t size = file->bytes.size;
    int fd = size >= PREFER_DISK_FROM ? open_on_disk(size) : -1;
    file->copy_fd = fd >= 0 ? fd : open_in_memory(size);
    file->copied = 0;
    return file->is_copying = file->copy_fd >= 0;
}

/* Resolving asks how old the file is, and whose. Only root can give the copy away, and within a
 * user namespace not to everyone; but there it has no rights over other users to lend. */
static bool inherit_status(const struct mapped_file *file) {
    futimens(file->copy_fd, (struct timespec[]){file->status.st_atim, file->status.st_mtim});
    return geteuid() != 0 || fchown(file->copy_fd, file->status.st_uid, file->status.st_gid) == 0 ||
           errno == EINVAL;
}

void file_copy_advance(struct mapped_file *file, uint64_t limit) {
    uint64_t before = file->copied;
    bool is_copied = file_copy(file->fd, &file->copied, limit, file->copy_fd);
    if (is_copied && file->copied > before && file->copied < file->bytes.size)
        return;
    file->is_copying = false;
    AUTO_CLOSE int original = -1;
    if (file->copied == file->bytes.size && !mapped_file_has_changed(file) &&
        inherit_status(file) && mapped_file_switch(file, file->copy_fd, &original)) {
        file->is_copy = true;
        file->original_fd = file_take(&original);
        return;
    }
    file_close(&file->copy_fd);
}
