/* Names the futexes of a recording's waits after the global variables that hold them. */
#pragma once

#include "symbols/find/debug_server.h"
#include "symbols/resolve.h"

/* Adds symbols to the module of waits, so it comes before that module is given its names. */
void name_locks(struct recording *recording, const struct resolve_options *options,
                struct debug_server *server);
