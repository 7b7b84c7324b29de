/* Files, including those whose names and content someone else controls. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Closes a descriptor unless it is negative, and sets it to -1. Leaves errno alone. */
void file_close(int *fd);
#define AUTO_CLOSE AUTO(file_close)

/* Moves a descriptor out of a variable that would otherwise close it. */
static inline int file_take(int *fd) {
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Opens a regular file for reading. A FIFO, device or socket is refused with EINVAL, and a folder
 * with EISDIR, without being opened. Returns -1 and sets errno on failure. */
int file_open_regular(const char *path);
/* Likewise, for an O_PATH handle that was opened as `name` in `folder`. */
int file_reopen(int handle, int folder, const char *name);

/* Append all that there is to read, or fail with errno; EFBIG past `limit` bytes. */
bool file_read_fd(int fd, size_t limit, struct buffer *content);
bool file_read(const char *path, size_t limit, struct buffer *content);
/* A short text file such as a sysctl, without its last newline. NULL and errno on failure. */
__attribute__((format(printf, 1, 2))) char *file_read_text(const char *path_format, ...);
/* The number that a file starts with, or `fallback`. */
long long file_read_number(const char *path, long long fallback);

/* False with errno set if not everything could be written. */
bool file_write_all(int fd, struct span bytes);
/* Appends up to `limit` bytes of `from` to `to`, starting at `*position`, which it advances. */
bool file_copy(int from, uint64_t *position, uint64_t limit, int to);
/* Flushes the stream. Gives 0, or the errno of why any of its writes failed. */
int file_stream_failure(FILE *stream);
/* Whether `path` leads to the open file. */
bool file_is_at(int fd, const char *path);

/* A writer holds this mark until it closes the file, so that nobody replaces the file under it.
 * It is only advice, and absent on file systems without locks. */
void file_mark_being_written(int fd);
bool file_is_being_written(int fd);
void file_unmark_being_written(int fd);

/* Maps a whole regular file for reading. An empty file gives an empty span, and a huge one that
 * is almost all holes is refused. */
ERROR_RESULT struct error *file_map(int fd, struct span *content);
/* Takes the pages of a part of a mapped file out of this process, until they are read again. */
void file_forget_pages(struct span part);
void file_unmap(struct span *content);
/* From now on, the part of a mapped file that someone cuts off reads as zeros, where it would
 * raise SIGBUS. For `main` to call. */
void file_survive_truncation(void);
/* Likewise: a write past `ulimit -f` fails with EFBIG, where it would end the program. A command
 * that is started later is not affected. */
void file_survive_size_limit(void);

/* The part of a path after its last slash. */
static inline const char *path_base(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
