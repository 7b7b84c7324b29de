/* Which sites leak. Of a process that exited, that is all that it never freed. One that runs on may
 * yet free anything, so there it is the sites whose live bytes keep growing. */
#pragma once

#include "analysis/memory/heap_use.h"

struct leak {
    const struct heap_row *row;
    struct heap_rest rest;
    bool has_blocks; /* false if only the bytes are known */
    bool is_growing;
    double bytes_per_second; /* in the second half of its life, if it is growing */
    /* Only processes that were killed held it, and it did not grow: they might have freed it. */
    bool is_doubtful;
};

struct leaks {
    VEC(struct leak) rows; /* the most bytes first, but the doubtful ones last */
    uint64_t bytes, blocks;
    bool has_blocks;
    /* What is left out: what the C library and the runtimes keep for themselves, and what running
     * processes hold without growing. */
    uint64_t library_bytes, steady_bytes;
    bool runs_on; /* some process does; or only a part of the run is selected */
};

/* It points into `use`. With `is_in_part`, the end of the selected time counts as the present. */
struct leaks leaks_find(const struct heap_use *use, bool is_in_part);
void leaks_sort_by_blocks(struct leaks *leaks);
void leaks_free(struct leaks *leaks);
