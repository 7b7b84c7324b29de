/* What `record` says when it is done. */
#pragma once

#include "cli/frame/console.h"
#include "collect/file/destination.h"
#include "symbols/resolve.h"

struct closing_options {
    struct resolve_options search;
    bool is_json; /* it is printed even where the console is quiet */
    uint64_t top; /* or 0 for as many rows as suit it */
};

/* Resolves a fresh recording, stores its names and code in `path`, and prints its short summary on
 * standard error unless the console is quiet. Frees the recording. */
ERROR_RESULT struct error *name_and_close(struct console *console, struct recording *recording,
                                          const char *path, struct closing_options options);
/* Likewise, for a file that a command which runs on may take away in the meantime. */
ERROR_RESULT struct error *name_and_close_output(struct console *console,
                                                 struct recording *recording,
                                                 struct destination *output,
                                                 struct closing_options options);
/* Reads what was written to `output`, whatever has its name by now. */
ERROR_RESULT struct error *read_output_back(const struct destination *output,
                                            struct recording **recording);
