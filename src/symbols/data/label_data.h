/* Names the variables and fields that a recording's accesses touched, and attaches the names. */
#pragma once

#include "symbols/module_symbols.h"

/* `opened` has an entry for each module; it opens those that are NULL and needed, for the caller
 * to close. A label that is there already stays, unless a fuller one is found. */
void label_data(struct recording *recording, struct module_symbols **opened,
                const struct resolve_options *options, struct debug_server *server);
