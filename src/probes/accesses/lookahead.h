/* Looks ahead from a sample: emulates the thread's next instructions against the running process.
 *
 * Registers and stack are the sample's. Other memory is read some milliseconds later, so a
 * look-ahead shows what the code does with the data that is there then. Only pages that are in
 * memory are read, so the process takes no fault for it. */
#pragma once

#include "probes/accesses/emulation.h"
#include "track/tracker.h"

/* Start with the first two. */
struct looker {
    struct tracker *tracker;
    emulator *emulate;
    struct emulation emulation; /* the result of the last look */
    struct map sampled;         /* the places in processes' code where samples came */
    bool was_refused;           /* the memory of a live process could not be read */
};

/* Samples tell which way a branch goes where that cannot be worked out. */
void looker_note_sample(struct looker *looker, const struct perf_sample *sample);
/* False if no look can start from this sample. */
bool looker_look(struct looker *looker, const struct perf_sample *sample, uint32_t step_limit);
void looker_free(struct looker *looker);
