/* Attaches the code of the hot functions to a recording, and keeps their source where the options
 * say, so that they can be annotated after both have changed. */
#pragma once

#include "symbols/module_symbols.h"

/* Call it once the modules have names. `by_module` has an entry for each of the recording's
 * modules, NULL where it was not opened. Does nothing without `options->embed_code`. What is
 * attached already stays, unless the same code is found with better names, or a flagged source
 * file without its flag. */
void embed_hot_code(struct recording *recording, struct module_symbols *const *by_module,
                    const struct resolve_options *options);
