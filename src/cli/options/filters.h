/* The options that commands which read a profile share. */
#pragma once

#include "cli/frame/command.h"
#include "profile/selection.h"

/* They fill a struct filter: {"Filters", filter_options, offsetof(struct settings, filter)}. */
extern const struct command_option filter_options[];
