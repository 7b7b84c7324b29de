/* What OProfile's commands share: how they read options, and how they speak and exit. */
#pragma once

#include "cli/frame/command.h"

/* Every tool's settings begin with this. */
struct tool_settings {
    bool help, usage, version;
};

struct tool {
    struct command command;
    bool help_fails;          /* --help exits with 1 */
    bool verbose_is_optional; /* --verbose may stand without a value */
};

/* Each is defined in the file of its name. */
extern const struct tool operf_tool, opcontrol_tool, opreport_tool, opannotate_tool, ocount_tool,
    ophelp_tool, oparchive_tool, opgprof_tool;

/* Help, usage and version: as -?, --usage and -v, or for operf and ocount as -h, -u and -v. */
extern const struct command_option tool_options[], launcher_options[];

/* For a flag that has lost its meaning, and for one that is not supported. The option's help says
 * why. Neither stores anything. */
option_setter option_obsolete, option_refused;
/* unsigned: a list of `choices`, each of which sets the bit of its index. */
option_setter option_choices;

#define VERBOSE_OPTION(value)                                                                      \
    { 'V', "verbose", value, "no effect: Scorch always prints its warnings", option_obsolete }

/* An error exits with 1, unless the command has set another `exit_status`. */
int tool_run(const struct tool *tool, int argc, char **argv);

/* The command as it was typed, with its options in their long forms. The caller frees it. */
char *tool_command_line(const struct invocation *call);

/* One line on standard error, under the tool's name. */
__attribute__((format(printf, 2, 3))) void tool_note(const struct invocation *call,
                                                     const char *format, ...);
