/* Manual pages, from the tables that --help is made of. The build asks through
 * `scorch __manual [COMMAND]`. */
#pragma once

#include "cli/frame/command.h"

/* The page of that command, or with NULL the program's. False if there is no such command. */
bool manual_print(const struct program *program, const char *name, FILE *stream);
