/* Gets the heap library into a launched command, follows what it reports, and says in the recording
 * where that failed. */
#pragma once

#include "collect/probe.h"

struct heap_settings {
    bool is_exact; /* each allocation is counted, and not a sample of them */
    bool
        serves_accesses; /* heap_find is asked about the samples' addresses; it implies the first */
};

/* Adds the probe. If the plan has it already, it then does what both callers ask for. */
void heap_plan(struct plan *plan, struct heap_settings settings);

/* For a later probe, from its `open` on. NULL if the heap is not followed. */
const struct heap *heap_of_probe(const struct probe_context *context);
