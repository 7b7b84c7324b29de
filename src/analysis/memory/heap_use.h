/* What each allocation site allocated, and the most that it held. */
#pragma once

#include "analysis/memory/allocation_sites.h"
#include "profile/selection.h"

struct heap_row {
    uint32_t site;
    uint64_t bytes, blocks;
    /* In one process. Peaks are recorded by stack, so a site with several has only bounds. */
    uint64_t peak, peak_at_most;
};

struct heap_use {
    struct allocation_sites sites;
    VEC(struct heap_row) rows; /* the most bytes first */
    uint64_t bytes, blocks;
    uint64_t peak;  /* the most that the selected stacks held when their process was at its peak */
    bool has_peaks; /* false if the recorder died, or if only some threads or times are selected */
};

/* `selection` is of the event that has the bytes. */
struct heap_use heap_use_make(const struct selection *selection);
/* Only bytes and blocks, in no order, and without telling the sites apart. */
struct heap_use heap_use_of_sums(const struct selection *selection);
void heap_use_free(struct heap_use *use);
