/* Names the futexes of a recording's waits after the global variables that hold them, or else after
 * the type and the member that the waiting code passed to the library. */
#pragma once

#include "symbols/find/debug_server.h"
#include "symbols/resolve.h"

/* Sets each lock's `variable`. Without the module's file, a name that was found before stays. */
void name_locks(struct recording *recording, const struct resolve_options *options,
                struct debug_server *server);
