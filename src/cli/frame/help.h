/* Help text, from the command and option tables. */
#pragma once

#include "cli/frame/command.h"

void help_print_program(const struct program *program, FILE *stream);
void help_print_command(const struct program *program, const struct command *command, FILE *stream);
/* One table, under `title` unless that is NULL. */
void help_print_options(const char *title, const struct command_option *option, FILE *stream);
/* Its help, with its choices. The caller frees it. */
char *option_describe(const struct command_option *option);
