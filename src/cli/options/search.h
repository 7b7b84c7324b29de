/* The options that say where binaries, debug files and source are, shared by resolve and record. */
#pragma once

#include "cli/frame/command.h"
#include "symbols/resolve.h"

/* They fill a struct resolve_options. */
extern const struct command_option search_options[];

ERROR_RESULT struct error *search_options_check(const struct resolve_options *given);
