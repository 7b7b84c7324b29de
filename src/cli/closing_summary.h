/* What `record` says when it is done. */
#pragma once

#include "cli/console.h"
#include "recording/recording.h"

/* Prints the short summary of a resolved recording on standard error, unless the console is quiet.
 * Frees the recording. */
void print_closing_summary(struct console *console, struct recording *recording, const char *path);
