/* Unwinds the raw stacks of a recording again, with the tables of the files found here. */
#pragma once

#include "symbols/find/debug_server.h"
#include "symbols/resolve.h"

/* A sample takes its new stack only if that gets further than the one it has. */
void finish_stacks(struct recording *recording, const struct resolve_options *options,
                   struct debug_server *server);
