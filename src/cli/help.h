/* Help text, from the command and option tables. */
#pragma once

#include "cli/command.h"

void help_print_program(const struct program *program, FILE *stream);
void help_print_command(const struct program *program, const struct command *command, FILE *stream);
