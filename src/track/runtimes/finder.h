/* Gives each process the runtimes that it has loaded. */
#pragma once

#include "track/runtimes/runtime.h"

struct runtime_finder {
    const struct runtime_type *const *types; /* ends with NULL; or NULL to find none */
    struct modules *modules;
    struct snapshots *snapshots;            /* or NULL */
    VEC(struct tracked_module *) functions; /* by type; NULL until a process has it */
    size_t late_readers;                    /* open runtimes that have `reads_late` */
    uint64_t last_active;                   /* when one of those was opened or sampled */
};

/* After each mapping of a file's code. */
void runtime_finder_map(struct runtime_finder *finder, struct process *process,
                        const struct mapping *mapping);
void runtime_finder_fork(const struct process *parent, struct process *child);
/* Before each sample of the process. */
void runtime_finder_see(struct runtime_finder *finder, const struct process *process);
/* When the rings should next be read for the runtimes' sake, or UINT64_MAX. */
uint64_t runtime_finder_due(const struct runtime_finder *finder, uint64_t now);
/* Sets `is_mapped` on the modules of their frames. */
void runtime_finder_mark_modules(struct runtime_finder *finder);
void runtime_finder_free(struct runtime_finder *finder);

void runtimes_close(runtime_vec *runtimes);
