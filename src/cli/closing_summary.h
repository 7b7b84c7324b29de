/* What `record` says when it is done. */
#pragma once

#include "cli/console.h"
#include "symbols/resolve.h"

/* Prints the short summary of a resolved recording on standard error, unless the console is quiet.
 * Frees the recording. */
void print_closing_summary(struct console *console, struct recording *recording, const char *path);
/* Resolves a fresh recording, stores its names and code in `path`, and then does the same. */
ERROR_RESULT struct error *name_and_close(struct console *console, struct recording *recording,
                                          const char *path, struct resolve_options options);
