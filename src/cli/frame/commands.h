/* Every command; each is defined in the file of its name. */
#pragma once

#include "cli/frame/command.h"

extern const struct command record_command, report_command, annotate_command, diff_command,
    compare_command, export_command, resolve_command, info_command, stat_command, events_command,
    top_command, session_command, control_command, doctor_command, view_command;
