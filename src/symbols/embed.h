/* Attaches the code and source of the hot functions to a recording, so that it can be annotated
 * after both have changed, and elsewhere. */
#pragma once

#include "symbols/module_symbols.h"

/* Call it once the modules have names. `by_module` has an entry for each of the recording's
 * modules, NULL where it was not opened. Does nothing without `options->embed_code`. What is
 * attached already stays, unless the same code is found with better names, or a flagged source
 * file without its flag. */
void embed_hot_code(struct recording *recording, struct module_symbols *const *by_module,
                    const struct resolve_options *options);
/* Whether its code was last embedded without source, on request. */
bool embed_was_without_sources(const struct recording *recording);
