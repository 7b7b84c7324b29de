#include "track/process/mounts.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOUNT_ID_LABEL "\nmnt_id:"
#define GET_OWNING_USER_NAMESPACE _IO(0xb7, 1)

enum {
    CLONE_THE_TREE = 1,
    WORTH_A_NAMESPACE = 4 << 20, /* a smaller file is quick to copy */
    FUSE_FILE_SYSTEM = 0x65735546,
    EXFAT_FILE_SYSTEM = 0x2011bab0,
};

uint64_t mount_of(int fd) {
    AUTO_FREE char *text = file_read_text("/proc/self/fdinfo/%d", fd);
    const char *line = text ? strstr(text, MOUNT_ID_LABEL) : NULL;
    return line ? strtoull(line + strlen(MOUNT_ID_LABEL), NULL, 10) : NO_MOUNT;
}

bool mount_is_removable(int fd, uint64_t excused) {
    static const char *const staying[] = {"/", "/usr", "/proc/self/exe"};
    uint64_t mount = mount_of(fd);
    if (mount == NO_MOUNT || mount == excused)
        return false;
    for (size_t i = 0; i < ARRAY_LEN(staying); i++) {
        AUTO_CLOSE int handle = open(staying[i], O_PATH | O_CLOEXEC);
        if (mount_of(handle) == mount)
            return false;
    }
    return true;
}

enum mount_life mount_life_of(int fd) {
    struct statfs system;
    struct stat status;
    if (fstatfs(fd, &system) != 0 || fstat(fd, &status) != 0)
        return MOUNT_LASTING;
    switch ((uint32_t)system.f_type) {
    case FUSE_FILE_SYSTEM:
        return MOUNT_ENDS_WITH_SERVER;
    case TMPFS_MAGIC:
    case MSDOS_SUPER_MAGIC:
    case EXFAT_FILE_SYSTEM:
    case ISOFS_SUPER_MAGIC:
        return MOUNT_PASSING;
    case SQUASHFS_MAGIC: /* of a snap, though it is on a loop device */
        return MOUNT_LASTING;
    default:
        return major(status.st_dev) == LOOP_MAJOR ? MOUNT_PASSING : MOUNT_LASTING;
    }
}

static int clone_mount(int fd) {
    return (int)syscall(SYS_open_tree, fd, "", AT_EMPTY_PATH | CLONE_THE_TREE | O_CLOEXEC);
}

/* The kernel clones only a mount of the caller's own namespace, and only with the right to mount
 * there. These are the ways to both, for a child that has our descriptors and does not allocate. */
struct detour {
    int fd;
    int space, users; /* the namespaces that `fd` is from */
    const char *path; /* of `fd`, or NULL */
};

/* An ordinary user has the right within a user namespace of their own making. */
static int clone_in_its_namespace(const struct detour *way) {
    bool is_inside = setns(way->space, CLONE_NEWNS) == 0 ||
                     (setns(way->users, CLONE_NEWUSER) == 0 && setns(way->space, CLONE_NEWNS) == 0);
    return is_inside ? clone_mount(way->fd) : -1;
}

/* The new namespace ends with the child, and only the clone remains. */
static int clone_in_new_namespace(const struct detour *way) {
    AUTO_CLOSE int twin =
        unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 ? open(way->path, O_PATH | O_CLOEXEC) : -1;
    return twin >= 0 && file_is_at(way->fd, way->path) ? clone_mount(twin) : -1;
}

/* A process with threads cannot change its namespaces, and we would not want to. */
static int clone_in_child(int (*make)(const struct detour *), const struct detour *way) {
    AUTO_CLOSE int result = fcntl(way->fd, F_DUPFD_CLOEXEC, 0);
    long child = result < 0 ? -1 : syscall(SYS_clone, CLONE_FILES, 0, 0, 0, 0);
    if (child == 0) {
        int tree = make(way);
        bool is_done = tree >= 0 && dup3(tree, result, O_CLOEXEC) >= 0;
        file_close(&tree);
        syscall(SYS_exit, !is_done);
    }
    int status = -1;
    while (child > 0 && waitpid((pid_t)child, &status, __WALL) < 0 && errno == EINTR)
        ;
    return status == 0 ? file_take(&result) : -1;
}

static int clone_by_detour(int fd, uint32_t pid) {
    AUTO_FREE char *space_path = string_format("/proc/%u/ns/mnt", pid);
    AUTO_CLOSE int space = open(space_path, O_RDONLY | O_CLOEXEC);
    if (space >= 0 && !file_is_at(space, "/proc/self/ns/mnt")) {
        AUTO_CLOSE int users = ioctl(space, GET_OWNING_USER_NAMESPACE);
        return clone_in_child(clone_in_its_namespace,
                              &(struct detour){.fd = fd, .space = space, .users = users});
    }
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", fd);
    struct stat status;
    AUTO_FREE char *path =
        fstat(fd, &status) == 0 && status.st_size > WORTH_A_NAMESPACE ? realpath(link, NULL) : NULL;
    return path ? clone_in_child(clone_in_new_namespace, &(struct detour){.fd = fd, .path = path})
                : -1;
}

int mount_reopen_aside(int fd, uint32_t pid) {
    AUTO_CLOSE int tree = clone_mount(fd);
    if (tree < 0 && errno != ENOSYS)
        tree = clone_by_detour(fd, pid);
    struct stat status;
    if (tree < 0 || fstat(tree, &status) != 0)
        return -1;
    return S_ISDIR(status.st_mode) ? openat(tree, ".", O_PATH | O_CLOEXEC)
                                   : file_reopen(tree, -1, "");
}

void mount_step_aside(int *fd, uint32_t pid) {
    int other = *fd >= 0 && mount_is_removable(*fd, NO_MOUNT) ? mount_reopen_aside(*fd, pid) : -1;
    if (other < 0)
        return;
    file_close(fd);
    *fd = other;
}

void mounts_leave_working_folder(void) {
    mounts_resume_working_folder("/");
}

char *mounts_suspend_working_folder(int output_fd) {
    AUTO_CLOSE int here = open(".", O_PATH | O_CLOEXEC);
    AUTO_FREE char *path = getcwd(NULL, 0);
    if (!path || !file_is_at(here, path) || !mount_is_removable(here, mount_of(output_fd)))
        return NULL;
    mounts_leave_working_folder();
    return TAKE(path);
}

/* If the folder has gone, so have the files that a relative path could name. */
void mounts_resume_working_folder(const char *path) {
    if (path && chdir(path) != 0)
        errno = 0;
}
