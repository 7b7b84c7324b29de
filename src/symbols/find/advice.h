/* What to tell the user about a module whose functions have no names. */
#pragma once

#include "recording/recording.h"

/* The next step for a resolved module with unnamed frames, as one line that the caller frees:
 * which package, flag or option would name them. It may hold any bytes. */
__attribute__((returns_nonnull)) char *advice_for_missing_names(const struct module_info *module,
                                                                enum names_level level);
