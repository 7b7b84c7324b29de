/* Where a command writes its result. A regular file appears whole or not at all. */
#pragma once

#include "base/staged_file.h"
#include "profile/profile.h"

enum {
    OUTPUT_BUFFER_SIZE = 64 << 10 /* with the usual 4 KB, a large export is mostly system calls */
};

struct output_file {
    FILE *stream;
    char *buffer;
    const char *path;
    struct staged_file staged; /* closed where the stream is the destination itself */
};

/* NULL or "-" is standard output. Refuses to replace a recording. A file that is replaced keeps
 * its mode, and a new one is private, as the recordings are whose names and source it may hold. */
ERROR_RESULT struct error *output_file_open(struct output_file *file, const char *path);
/* For what tells nothing of a program's inside: a new file gets the mode that the umask gives. */
ERROR_RESULT struct error *output_file_open_public(struct output_file *file, const char *path);
/* That knows our own recordings, but an input may be in any format. */
ERROR_RESULT struct error *output_file_spare_inputs(const char *path,
                                                    const struct profile *profile);
ERROR_RESULT struct error *output_file_finish(struct output_file *file);
/* Cleans up, and removes what was not finished. */
void output_file_discard(struct output_file *file);
