#include "track/process/mapped_file.h"

#include "base/file.h"
#include "base/file_rights.h"
#include "base/text.h"
#include "track/process/residency.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DELETED_MARK " (deleted)"
#define GET_INODE_GENERATION _IOR('v', 1, long)
#define HUGE_PAGE_FILE_SYSTEM 0x958458f6
#define OVERLAY_FILE_SYSTEM 0x794c7630

struct search {
    const struct map_event *event;
    struct mapped_file *file;
    bool is_fenced;
    struct error *problem; /* the most telling so far */
};

size_t mapped_path_length(const char *path) {
    return strlen(path) - (text_ends_with(path, DELETED_MARK) ? strlen(DELETED_MARK) : 0);
}

/* Devices are not compared: btrfs and overlayfs give stat another one than they give perf. */
bool mapped_file_has_inode(const struct mapped_file *file, const struct map_event *event) {
    struct statfs system;
    if (fstatfs(file->fd, &system) == 0 && system.f_type == OVERLAY_FILE_SYSTEM)
        return (uint32_t)file->status.st_ino == (uint32_t)event->inode; /* the rest names a layer */
    if (file->status.st_ino != event->inode)
        return false;
    /* A file that replaces a deleted one often gets the same number, but never its generation. */
    long generation = 0;
    return !event->generation ||
           syscall(SYS_ioctl, file->fd, GET_INODE_GENERATION, &generation) != 0 ||
           (uint32_t)generation == (uint32_t)event->generation;
}

static bool has_build_id(const struct image *image, const struct identity *wanted) {
    struct identity found = image_build_id(image);
    return identity_equal(&found, wanted);
}

static struct error *open_image(struct mapped_file *file, bool is_fenced) {
    /* Mapping it would take huge pages from those that the program counts on. */
    struct statfs system;
    if (fstatfs(file->fd, &system) == 0 && (uint32_t)system.f_type == HUGE_PAGE_FILE_SYSTEM)
        return error_new("it is memory in huge pages");
    struct error *err = file_map(file->fd, &file->bytes);
    file->is_fenced = is_fenced;
    if (is_fenced)
        residency_fence(file->bytes);
    return err ? err : image_open(file->bytes, &file->image);
}

static void note_problem(struct search *search, struct error *problem) {
    if (search->problem && !problem->is_limit) {
        error_free(problem);
        return;
    }
    error_free(search->problem);
    search->problem = problem;
}

/* Takes over `fd`. `is_named` if its path came from the mapping, and is not just a guess at the
 * same file. */
static bool try_file(struct search *search, bool is_named, int fd) {
    const struct map_event *event = search->event;
    struct mapped_file *file = search->file;
    *file = (struct mapped_file){.fd = fd};
    if (!is_named && !event->inode && !event->build_id.size)
        file_close(&file->fd); /* an old kernel gives nothing to check a guess against */
    if (file->fd < 0) {
        if (errno == EMFILE || (is_named && errno != ENOENT && errno != ESRCH))
            note_problem(search, error_errno(errno, "it could not be opened"));
        return false;
    }
    if (fstat(file->fd, &file->status) == 0 &&
        (!event->inode || mapped_file_has_inode(file, event))) {
        struct error *err = open_image(file, search->is_fenced);
        if (!err && (!event->build_id.size || has_build_id(file->image, &event->build_id)))
            return true;
        if (err)
            note_problem(search, err);
    }
    mapped_file_close(file);
    return false;
}

/* One of the kernel's links to a file that the process has. */
__attribute__((format(printf, 3, 4))) static bool try_link(struct search *search, bool is_named,
                                                           const char *format, ...) {
    AUTO_FREE char *path = FORMATTED(format);
    return try_file(search, is_named, file_open_regular(path));
}

/* The mapping's path, which its user may have made a link to a file that is not theirs. */
static bool try_in_root(struct search *search, bool is_named, uint32_t pid) {
    AUTO_FREE char *root = string_format("/proc/%u/root", pid);
    return try_file(search, is_named, file_open_below(root, search->event->path));
}

static bool try_open_files(struct search *search) {
    AUTO_FREE char *path = string_format("/proc/%u/fd", search->event->tid);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool found = false;
    size_t wanted = mapped_path_length(search->event->path);
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        char target[PATH_MAX] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
            mapped_path_length(target) == wanted && !strncmp(target, search->event->path, wanted))
            found = try_link(search, true, "%s/%s", path, entry->d_name);
    }
    closedir(folder);
    return found;
}

struct error *mapped_file_open(const struct map_event *event, uint32_t parent_pid, bool is_fenced,
                               struct mapped_file *file) {
    struct search search = {event, file, is_fenced};
    /* /proc/TID still works when the main thread, and with it /proc/PID, has gone. */
    uint32_t tid = event->tid;
    if (try_in_root(&search, true, tid) || try_file(&search, true, file_open_as(event->path, 0)) ||
        try_link(&search, false, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, event->start,
                 event->start + event->size) ||
        try_link(&search, false, "/proc/%u/exe", tid) || try_open_files(&search) ||
        try_in_root(&search, false, event->pid) || try_in_root(&search, false, parent_pid)) {
        error_free(search.problem);
        return NULL;
    }
    *file = (struct mapped_file){.fd = -1};
    return search.problem ? search.problem
                          : error_new("it was deleted or replaced before it could be opened");
}

bool mapped_file_adopt(int fd, struct mapped_file *file) {
    *file = (struct mapped_file){.fd = fd};
    if (file->fd >= 0 && fstat(file->fd, &file->status) == 0)
        error_free(open_image(file, false));
    if (!file->image)
        mapped_file_close(file);
    return file->image;
}

static bool has_same_content(const struct stat *a, const struct stat *b) {
    return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

bool mapped_file_has_changed(const struct mapped_file *file) {
    if (file->is_copy && file->original_fd < 0)
        return false;
    struct stat now;
    return fstat(file->is_copy ? file->original_fd : file->fd, &now) != 0 ||
           !has_same_content(&now, &file->status);
}

bool mapped_file_is_same(const struct mapped_file *a, const struct mapped_file *b) {
    return a->status.st_dev == b->status.st_dev && a->status.st_ino == b->status.st_ino &&
           has_same_content(&a->status, &b->status);
}

static bool map_in_place(const struct mapped_file *file, int fd, int flags) {
    return mmap((void *)file->bytes.data, file->bytes.size, PROT_READ,
                MAP_PRIVATE | MAP_FIXED | flags, fd, 0) != MAP_FAILED;
}

bool mapped_file_switch(struct mapped_file *file, int fd, int *old_fd) {
    if (fd < 0 || !map_in_place(file, fd, 0))
        return false;
    if (file->is_fenced)
        residency_fence(file->bytes);
    *old_fd = file->fd;
    file->fd = fd;
    return true;
}

static void close_descriptors(struct mapped_file *file) {
    file_close(&file->fd);
    if (file->is_copying)
        file_close(&file->copy_fd);
    if (file->is_copy)
        file_close(&file->original_fd);
    file->is_copying = false;
}

void mapped_file_abandon(struct mapped_file *file) {
    map_in_place(file, -1, MAP_ANONYMOUS | MAP_NORESERVE);
    close_descriptors(file);
}

void mapped_file_close(struct mapped_file *file) {
    if (file->image)
        image_close(TAKE(file->image));
    file_unmap(&file->bytes);
    close_descriptors(file);
}
