#include "collect/file/spool.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WHOLE_LIMIT = 16 << 20,
    TAIL_SIZE = 64, /* ends with a chunk's checksum, so no other file ends alike */
};

struct spool *spool_new(int file) {
    struct spool spool = {.fd = memfd_create("scorch-spool", MFD_CLOEXEC), .file = file};
    return spool.fd < 0 ? NULL : memory_copy(&spool, sizeof spool);
}

void spool_free(struct spool *spool) {
    if (spool)
        file_close(&spool->fd);
    free(spool);
}

static bool file_is_as_left(const struct spool *spool) {
    uint8_t ours[TAIL_SIZE], theirs[TAIL_SIZE];
    size_t size = spool->forwarded < TAIL_SIZE ? (size_t)spool->forwarded : TAIL_SIZE;
    off_t at = (off_t)(spool->forwarded - size);
    struct stat status;
    return fstat(spool->file, &status) == 0 && (uint64_t)status.st_size == spool->forwarded &&
           pread(spool->fd, ours, size, at) == (ssize_t)size &&
           pread(spool->file, theirs, size, at) == (ssize_t)size && memcmp(ours, theirs, size) == 0;
}

struct error *spool_forward(struct spool *spool) {
    if (!spool)
        return NULL;
    spool->was_overwritten = spool->was_overwritten || !file_is_as_left(spool);
    if (spool->was_overwritten && spool->is_partial)
        return error_hint(error_new("another program has overwritten the recording"),
                          "record where nothing else writes, with -o FILE");
    if (spool->was_overwritten)
        return NULL;
    if (!file_copy(spool->fd, &spool->forwarded, UINT64_MAX, spool->file))
        return error_hint(error_errno(errno, "cannot write the recording"),
                          "make room, or record elsewhere with -o FILE");
    spool->is_partial = spool->forwarded > WHOLE_LIMIT;
    if (spool->is_partial)
        fallocate(spool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  (off_t)(spool->forwarded - TAIL_SIZE));
    return NULL;
}
