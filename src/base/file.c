#include "base/file.h"

#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    TEXT_LIMIT = 1 << 20,
    COPY_LIMIT = 1 << 30,
    HOLLOW_SIZE = 256 << 20,
    HOLLOW_RATIO = 64,
    READING = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
};

void file_close(int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static bool is_regular(const struct stat *status) {
    if (S_ISREG(status->st_mode))
        return true;
    errno = S_ISDIR(status->st_mode) ? EISDIR : EINVAL;
    return false;
}

int file_reopen(int handle, int folder, const char *name) {
    struct stat status, again;
    if (fstat(handle, &status) != 0 || !is_regular(&status))
        return -1;
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    int fd = open(link, READING);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    fd = openat(folder, name, READING); /* there is no /proc */
    if (fd >= 0 && (fstat(fd, &again) != 0 || again.st_dev != status.st_dev ||
                    again.st_ino != status.st_ino)) {
        file_close(&fd);
        errno = ENOENT;
    }
    return fd;
}

int file_open_regular(const char *path) {
    /* Opening a device can act on it, so look first, through a handle that pins the file. */
    AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);
    return handle < 0 ? -1 : file_reopen(handle, AT_FDCWD, path);
}

bool file_read_fd(int fd, size_t limit, struct buffer *content) {
    for (size_t start = content->len;;) {
        vec_reserve(content, 4096);
        ssize_t count = read(fd, content->items + content->len, content->cap - content->len);
        if (count == 0)
            return true;
        if (count < 0 && errno != EINTR)
            return false;
        content->len += count < 0 ? 0 : (size_t)count;
        if (content->len - start > limit) {
            errno = EFBIG;
            return false;
        }
    }
}

bool file_read(const char *path, size_t limit, struct buffer *content) {
    AUTO_CLOSE int fd = file_open_regular(path);
    return fd >= 0 && file_read_fd(fd, limit, content);
}

char *file_read_text(const char *path_format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    AUTO(buffer_free) struct buffer content = {0};
    if (fd < 0 || !file_read_fd(fd, TEXT_LIMIT, &content))
        return NULL;
    if (content.len && *vec_last(&content) == '\n')
        content.len--;
    return buffer_take_string(&content);
}

long long file_read_number(const char *path, long long fallback) {
    AUTO_FREE char *text = file_read_text("%s", path);
    if (!text)
        return fallback;
    char *end;
    long long number = strtoll(text, &end, 10);
    return end == text ? fallback : number;
}

bool file_write_all(int fd, struct span bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = write(fd, bytes.data + done, bytes.size - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += count < 0 ? 0 : (size_t)count;
    }
    return true;
}

bool file_copy(int from, uint64_t *position, uint64_t limit, int to) {
    while (limit) {
        off_t at = (off_t)*position;
        ssize_t count = sendfile(to, from, &at, limit < COPY_LIMIT ? (size_t)limit : COPY_LIMIT);
        if (count <= 0)
            return count == 0;
        *position += (uint64_t)count;
        limit -= (uint64_t)count;
    }
    return true;
}

int file_stream_failure(FILE *stream) {
    if (fflush(stream) != 0)
        return errno;
    if (!ferror(stream))
        return 0;
    /* A stream remembers that a write failed, but not why. The output is spoilt already. */
    return write(fileno(stream), "\n", 1) < 0 ? errno : EIO;
}

bool file_is_at(int fd, const char *path) {
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

void file_unmark_being_written(int fd) {
    flock(fd, LOCK_UN);
}

void file_mark_being_written(int fd) {
    flock(fd, LOCK_EX | LOCK_NB);
}

bool file_is_being_written(int fd) {
    if (flock(fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return false;
}

/* Anyone can make a terabyte of holes, and reading that would take hours. A file system that
 * compresses, or counts no blocks, shows no hole. */
static bool is_hollow(int fd, const struct stat *status) {
    if (status->st_size <= HOLLOW_SIZE || status->st_blocks > status->st_size / 512 / HOLLOW_RATIO)
        return false;
    off_t position = lseek(fd, 0, SEEK_CUR), hole = lseek(fd, 0, SEEK_HOLE);
    lseek(fd, position, SEEK_SET);
    return hole >= 0 && hole < status->st_size;
}

struct error *file_map(int fd, struct span *content) {
    *content = (struct span){0};
    struct stat status;
    if (fstat(fd, &status) != 0 || !is_regular(&status))
        return error_errno(errno, "not a regular file");
    if ((uint64_t)status.st_size > SIZE_MAX / 2)
        return error_errno(EFBIG, "cannot map the file");
    if (is_hollow(fd, &status))
        return error_hint(error_new("it is a sparse file that is almost all holes"),
                          "if it is sound, fill them: cp --sparse=never");
    if (status.st_size == 0)
        return NULL;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_errno(errno, "cannot map the file");
    *content = (struct span){data, (size_t)status.st_size};
    return NULL;
}

void file_forget_pages(struct span part) {
    size_t before = (uintptr_t)part.data % (size_t)sysconf(_SC_PAGESIZE);
    if (part.size)
        madvise((void *)(part.data - before), before + part.size, MADV_DONTNEED);
}

void file_unmap(struct span *content) {
    if (content->size)
        munmap((void *)content->data, content->size);
    *content = (struct span){0};
}

static void on_bus_error(int number, siginfo_t *info, void *context) {
    (void)context;
    size_t page_size = getauxval(AT_PAGESZ);
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_size;
    if (info->si_code == BUS_ADRERR &&
        mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) != MAP_FAILED)
        return;
    signal(number, SIG_DFL);
    raise(number);
}

void file_survive_truncation(void) {
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, NULL);
}

static void do_nothing(int number) {}

/* An exec resets a handler, but would pass SIG_IGN on. */
void file_survive_size_limit(void) {
    struct sigaction action;
    if (sigaction(SIGXFSZ, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = do_nothing}, NULL);
}
