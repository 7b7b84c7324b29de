/* Gets the heap library into a launched command, follows what it reports, and says in the recording
 * where that failed. */
#pragma once

#include "collect/probe.h"

/* It takes no settings. */
extern const struct probe_type heap_probe;

/* For a later probe, from its `open` on. NULL if the heap is not followed. */
const struct heap *heap_of_probe(const struct probe_context *context);
