/* What the recorder does so as not to fall behind the kernel. */
#pragma once

#include "collect/sampler/short_tasks.h"
#include "track/tracker.h"

/* Start with the first three. */
struct keep_up {
    struct sampler *sampler;
    struct tracker *tracker;
    struct writer *writer;
    bool is_urgent; /* the recorder has raised its priority */
    int nice, old_nice;
    unsigned noted_levels; /* a bit for each level of the pace that the recording mentions */
    uint64_t next_crowd_check, last_crowd;
    struct short_tasks short_tasks; /* whose fast timer gives way first */
};

/* Asks the scheduler to run this thread promptly, as far as this user may, and gives the tracker
 * threads to walk stacks if one might not be enough. */
void keep_up_begin(struct keep_up *keep_up);
void keep_up_end(struct keep_up *keep_up);
/* Before a drain, while sampling: looks at the rings, changes the pace if need be, and says so in
 * the recording. `late_ns` is how long ago the recorder meant to be here. */
void keep_up_adjust(struct keep_up *keep_up, uint64_t now, uint64_t late_ns, uint64_t samples);
