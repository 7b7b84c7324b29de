/* The files in which a process announces its JIT code, read as they grow. One of its own counts
 * only if it is regular, reached by no link of either kind, owned by the process's user, and not
 * left by an earlier process with that pid. */
#pragma once

#include "track/jit/jit_piece.h"
#include "track/stream/perf_record.h"

#include <sys/stat.h>

struct jit_file {
    int fd;
    struct jit_table table;
    uint64_t size, last_bytes_hash; /* when it was last read */
    struct map pieces;              /* those that were read, by the index of their code */
    size_t piece_bytes;
};

struct jit_files {
    struct jit_file map, dump;
    struct jit_file told; /* a jitdump of ours, in memory, which never lags behind the samples */
    int tmp_folder; /* the process's own /tmp, which stays within reach after a container ends */
    uint32_t inner_pid, uid;
    uint64_t started_unix_ns;
    uint64_t last_reading;
};

void jit_files_init(struct jit_files *files, uint32_t pid);
/* Afterwards it is as if the process had written no files. */
void jit_files_free(struct jit_files *files);

/* A JIT announces its jitdump by mapping it. */
bool jit_is_dump(const char *path);
void jit_files_add_dump(struct jit_files *files, const struct map_event *event);
/* Adds whole records of a jitdump to `told`. False if that is full. */
bool jit_files_tell(struct jit_files *files, struct span records);
void jit_files_read(struct jit_files *files);
/* Opens a regular file that has only this name, through no symbolic link. -1 otherwise. */
int jit_file_open(int folder, const char *path, struct stat *status);
/* The caller frees it. */
char *jit_file_name(const struct jit_file *file, const struct jit_code *code);
/* For code of a jitdump. It lasts until the next call for these files. A new one takes its module's
 * id from `next_id`. */
const struct jit_piece *jit_file_piece(struct jit_file *file, const struct jit_code *code,
                                       uint32_t *next_id);
