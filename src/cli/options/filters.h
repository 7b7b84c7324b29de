/* The options that commands which read a profile share. */
#pragma once

#include "cli/frame/command.h"
#include "profile/selection.h"

/* They fill a struct filter: {"Filters", filter_options, offsetof(struct settings, filter)}. */
extern const struct command_option filter_options[];
/* All but the first, for a command whose --event is that of `record`. */
#define FILTERS_BUT_EVENT (filter_options + 1)

/* Two of them, for a command that leaves the others to its page. */
#define OWN_CODE_OPTION(field)                                                                     \
    {                                                                                              \
        0, "own-code", "PATTERN",                                                                  \
            "your own code is that whose module or source path holds this; may be repeated",       \
            option_texts, field                                                                    \
    }
#define NATIVE_OPTION(field)                                                                       \
    {                                                                                              \
        0, "native", NULL,                                                                         \
            "show the machinery of Python, Java or JavaScript between their functions",            \
            option_flag, field                                                                     \
    }
