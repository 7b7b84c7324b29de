/* A descriptor, a mapping or a working folder pins its mount, and makes `umount` fail. These tell
 * where that matters, and get out of the way.
 *
 * modules.c treats a binary on a removable mount so that its names outlive the file system:
 * - While all copies take under 64 MB (8 MB in scorch-collect), it is copied as it is mapped: at
 *   once up to 4 MB, and otherwise between samples.
 * - One that is not copied at once is held through a private clone of the mount, as JIT files are.
 * - On FUSE, and without a clone also on a MOUNT_PASSING one, the copies may take 512 MB.
 * - One that is still held when its last process ends is copied if it was sampled, and closed. From
 *   64 MB on, the copy is an unnamed file in /var/tmp.
 *
 * A mount is still pinned in the moment of opening a file, and without a clone until the file is
 * copied. A file stays held if its copy would take over a quarter of the free disk and a sixteenth
 * of the memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NO_MOUNT UINT64_MAX

uint64_t mount_of(int fd);
/* False for the mounts that stay for as long as Scorch runs: the root, /usr, that of its own
 * program, and `excused`, which it pins in any case. */
bool mount_is_removable(int fd, uint64_t excused);

/* How long a mount is likely to last, going by its kind. */
enum mount_life {
    MOUNT_LASTING,
    MOUNT_PASSING,          /* scratch memory, an image or a removable medium */
    MOUNT_ENDS_WITH_SERVER, /* FUSE, as of an AppImage: then not even an open file can be read */
};

enum mount_life mount_life_of(int fd);

/* Opens the same file or folder through a private clone of its mount, which `umount` does not mind.
 * The file system itself stays alive for as long as the result does. `pid` is a process in the
 * mount's namespace. -1 before Linux 5.2, and mostly for ordinary users where they have no user
 * namespaces. */
int mount_reopen_aside(int fd, uint32_t pid);
/* Replaces `*fd` with such a descriptor if its mount is removable, and that can be done. */
void mount_step_aside(int *fd, uint32_t pid);

void mounts_leave_working_folder(void);
/* Leaves it if that frees a mount other than that of `output_fd`, and gives its path for the caller
 * to free. Otherwise NULL, which the second takes too. */
char *mounts_suspend_working_folder(int output_fd);
void mounts_resume_working_folder(const char *path);
