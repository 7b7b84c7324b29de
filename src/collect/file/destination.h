/* The file that a recording goes to. It has no name until sampling has started, so that a
 * failed start leaves an earlier recording where it was. */
#pragma once

#include "base/error.h"
#include "base/staged_file.h"
#include "collect/file/spool.h"

#include <stdbool.h>

struct destination {
    const char *path; /* as the user knows it; destination_rescue keeps it true */
    char *full_path;  /* holds whatever the working folder is; NULL for a stream */
    int fd;
    struct staged_file staged; /* owns `fd`, unless it is a stream */
    bool is_stream;            /* a pipe or device, which cannot be read back */
    bool has_claim;            /* on the name, from opening to publishing */
    int claim;
    struct spool *spool; /* or NULL */
    /* Once published. `fd` was opened without a name, so /proc never tells where it has moved. */
    bool has_handle;
    int handle;
};

/* What became of the file while it was written. */
enum destination_fate {
    DESTINATION_IN_PLACE,
    DESTINATION_MOVED,
    DESTINATION_DELETED,
    DESTINATION_REPLACED, /* or overwritten */
};

/* "-" is standard output. */
bool destination_is_stdout(const char *path);
ERROR_RESULT struct error *destination_open(struct destination *output, const char *path);
/* For a file that is written while other programs can reach it: the descriptor to write to in place
 * of `fd`. Follow each write with spool_forward. */
int destination_spool(struct destination *output);
/* Gives the file its name, and moves an earlier one to NAME.old. */
ERROR_RESULT struct error *destination_publish(struct destination *output);
/* All is written. A stream ends, and a file is free for `resolve` or the next recorder. */
void destination_finish(struct destination *output);
/* Makes sure that `path` and `fd` are the recording. It follows a file that was moved, and saves
 * one that has lost its name again, without replacing any other. It is for when the run is over,
 * since the command may count on the name being free. */
ERROR_RESULT struct error *destination_rescue(struct destination *output,
                                              enum destination_fate *fate);
/* Removes a file that was never published. */
void destination_close(struct destination *output);
