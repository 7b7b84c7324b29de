/* The two files in which a process announces its JIT code, read as they grow. A file counts only
 * if it is regular, reached by no link of either kind, owned by the process's user, and not left by
 * an earlier process with that pid. */
#pragma once

#include "track/jit/jit_table.h"
#include "track/stream/perf_record.h"

#include <sys/stat.h>

struct jit_file {
    int fd;
    struct jit_table table;
    uint64_t size, last_bytes_hash; /* when it was last read */
};

struct jit_files {
    struct jit_file map, dump;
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
void jit_files_read(struct jit_files *files);
/* Opens a regular file that has only this name, through no symbolic link. -1 otherwise. */
int jit_file_open(int folder, const char *path, struct stat *status);
/* The caller frees it. */
char *jit_file_name(const struct jit_file *file, const struct jit_code *code);
