/* --sources and --no-sources. Of the two, the last that is given holds. */
#pragma once

#include "cli/command.h"

/* They fill a bool: whether a saved page holds source text. */
extern const struct command_option page_source_options[];
/* They fill an enum source_keeping, for a command that names a recording. */
extern const struct command_option recording_source_options[];
