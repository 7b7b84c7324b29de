/* Every command; each is defined in the file of its name. */
#pragma once

#include "cli/command.h"

#pragma weak record_command
#pragma weak report_command
#pragma weak annotate_command
#pragma weak diff_command
#pragma weak export_command
#pragma weak resolve_command
#pragma weak info_command
#pragma weak view_command
#pragma weak stat_command
#pragma weak events_command
#pragma weak top_command
#pragma weak session_command
#pragma weak doctor_command
extern const struct command record_command, report_command, annotate_command, diff_command,
    export_command, resolve_command, info_command, view_command, stat_command, events_command,
    top_command, session_command, doctor_command;
