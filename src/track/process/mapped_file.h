/* Finds and holds the very file that a process mapped, though it may since have been deleted or
 * replaced, or lie in another mount namespace or only in memory. */
#pragma once

#include "track/stream/perf_record.h"

#include <sys/stat.h>

struct mapped_file {
    int fd;             /* of what `bytes` maps: the original, or the copy */
    struct stat status; /* of the original, when it was opened */
    struct span bytes;
    struct image *image;
    bool is_fenced;

    /* See file_copy.h. */
    bool is_copying, is_copy;
    int copy_fd;     /* while `is_copying` */
    uint64_t copied; /* likewise */
    int original_fd; /* once `is_copy`: to notice changes by, or -1 */
};

/* `parent_pid` helps when the process has already ended. A file that is not the mapped one is
 * never returned. On failure the message is a phrase such as "it was deleted". `is_fenced`
 * is for residency_fence. */
ERROR_RESULT struct error *mapped_file_open(const struct map_event *event, uint32_t parent_pid,
                                            bool is_fenced, struct mapped_file *file);
/* Takes over `fd`, which may be -1. False, with `file` closed, unless it is an ELF file. */
bool mapped_file_adopt(int fd, struct mapped_file *file);
bool mapped_file_has_inode(const struct mapped_file *file, const struct map_event *event);
/* Whether someone has written to it since. False for a copy that has let go of its original. */
bool mapped_file_has_changed(const struct mapped_file *file);
/* Whether both were opened from one file, which had not changed in between. */
bool mapped_file_is_same(const struct mapped_file *a, const struct mapped_file *b);
/* Maps `fd`, which has the same content, at the same addresses. On success the file takes it over,
 * and the caller `*old_fd`. */
bool mapped_file_switch(struct mapped_file *file, int fd, int *old_fd);
/* Lets go of the file. What still points into its bytes reads zeros. */
void mapped_file_abandon(struct mapped_file *file);
void mapped_file_close(struct mapped_file *file);

/* The length of a mapping's path without the kernel's " (deleted)". */
size_t mapped_path_length(const char *path);
