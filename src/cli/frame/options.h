/* Reads a command's options from its table. */
#pragma once

#include "cli/frame/command.h"

/* The options that every command has; they fill a struct general_settings. */
extern const struct command_option general_options[];

struct general_settings {
    bool help, quiet;
};

/* Fills `call->settings` and the words. `argv[0]` is the command's name. With a NULL `general`,
 * the command has only the options of its groups. */
ERROR_RESULT struct error *options_parse(const struct command *command, int argc, char **argv,
                                         struct general_settings *general, struct invocation *call);
/* Frees the lists that options_parse made. */
void options_release(const struct command *command, void *settings);
