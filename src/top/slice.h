/* Cuts a run into slices: short self-contained recordings in memory, with no gap between them. */
#pragma once

#include "base/buffer.h"
#include "collect/run.h"

struct slice {
    struct buffer bytes;
    struct map files; /* from a module's id to a descriptor, which the slice owns */
};

/* Like run_start, but into memory. */
ERROR_RESULT struct error *slice_run_start(struct run *run, const struct plan *plan);
/* Takes all since the last cut. Sampling goes on. Free the slice even if this fails. */
ERROR_RESULT struct error *slice_cut(struct run *run, struct slice *slice);
void slice_free(struct slice *slice);
