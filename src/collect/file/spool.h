/* Stands between a writer and its named file, which another program may overwrite in place, as `cp`
 * and `>` do. The writer writes to a file in memory, and the new bytes are forwarded only while the
 * named file is as we left it. So the recording survives, and so does what the other program wrote.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct spool {
    int fd;   /* for the writer */
    int file; /* borrowed; open for reading and writing, and empty at first */
    uint64_t forwarded;
    bool is_partial;      /* the recording outgrew the memory that a spool may take */
    bool was_overwritten; /* so the spool alone has the recording */
};

/* NULL if there can be none. */
struct spool *spool_new(int file);
void spool_free(struct spool *spool);
/* Fails if the file cannot be written, or was overwritten when the spool was no longer whole. Does
 * nothing for NULL. */
ERROR_RESULT struct error *spool_forward(struct spool *spool);
