/* Turns a pprof file, once it is unpacked, into a recording. */
#pragma once

#include "import/import.h"
#include "import/pprof/tables.h"

/* Writes the recording to `fd`, an empty file. `owner` is the user whose file it was. */
ERROR_RESULT struct error *pprof_convert(struct span file, const struct import_options *options,
                                         uint32_t owner, int fd);
