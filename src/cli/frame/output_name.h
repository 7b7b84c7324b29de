/* The name of a recording, such that the ranks of a parallel job never share one. */
#pragma once

#include "cli/frame/command.h"

/* Fills in %r, %h, %p and %%, and adds the rank to a name that other ranks would have too. Rank 0
 * speaks for its job, so this silences the console of any other. The caller frees `*path`. */
ERROR_RESULT struct error *output_name_make(struct console *console, const char *pattern,
                                            char **path);
