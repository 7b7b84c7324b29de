/* The options that say what a file gives away. Of --sources and --no-sources, the last holds. */
#pragma once

#include "cli/frame/command.h"
#include "profile/profile.h"

#define PRIVACY_TITLE "What is passed on"

struct export_privacy {
    bool sources, no_command_lines;
};

/* They fill a struct export_privacy. */
extern const struct command_option export_privacy_options[];
/* They fill an enum source_keeping, for a command that names a recording. */
extern const struct command_option recording_source_options[];

/* Takes out of the profile what the options leave out. */
void export_privacy_apply(const struct export_privacy *privacy, struct profile *profile);
