/* Opens any file that holds a profile, recognised by its content: a recording, a perf.data, the
 * folder of `perf record --threads`, a pprof file, the text of `perf script`, or folded stacks. Any
 * of the files may be gzipped. */
#pragma once

#include "import/import.h"
#include "recording/recording.h"

enum profile_file_kind {
    PROFILE_FILE_RECORDING,
    PROFILE_FILE_PERF,
    PROFILE_FILE_GZIP,  /* whatever it holds */
    PROFILE_FILE_OTHER, /* another format, no profile at all, or a pipe, which is left unread */
};

enum profile_file_kind profile_file_kind(const char *path);

/* `path` may be "-" for standard input, or name a pipe. */
ERROR_RESULT struct error *profile_file_open(const char *path, const struct import_options *options,
                                             struct recording **recording);
/* Writes it as a recording to `fd`, an empty regular file. `owner` gets the user whose file it was.
 */
ERROR_RESULT struct error *profile_file_convert(const char *path,
                                                const struct import_options *options, int fd,
                                                uint32_t *owner);
