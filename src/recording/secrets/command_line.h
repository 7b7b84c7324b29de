/* Command lines as they may be written down: recordings and exports get passed on. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "recording/facts.h"

/* `line` is words as a POSIX shell would take them, or any other text. Returns it with *** in place
 * of passwords, tokens and keys, for the caller to free. Other words stay as they are spelled. */
char *command_line_mask(const char *line);

/* Appends the name of the program that `path` starts. */
void command_line_add_program(struct buffer *line, const char *path);
/* Leaves only the program's name of the command in the run's target, which moves to `arena`. */
void command_line_drop_arguments(struct run_info *run, struct arena *arena);

/* Between what a run of the whole system or a cgroup sampled, and the command that bounded it. */
#define TARGET_DURING ", during"
