/* What holds an address of a process: a heap block, a module's data, a stack or just a mapping. */
#pragma once

#include "recording/access.h"
#include "track/process/processes.h"

struct tracker;

/* The names of the data mappings of all processes. `{0}` is an empty table. */
struct mapping_names {
    struct map by_hash;
    struct arena arena;
};

void mapping_names_free(struct mapping_names *names);
void data_space_map(struct process *process, struct mapping_names *names,
                    const struct map_event *event);

/* For tracker_module_below; it needs no mappings of data. NULL if there is no such file. */
struct tracked_module *data_space_file_below(const struct process *process, uint64_t address,
                                             uint64_t *own_address);

/* A thread, at one moment. */
struct data_view {
    struct tracker *tracker;
    struct modules *modules;
    const struct process *process;
    uint64_t time;
    uint64_t stack_pointer; /* or 0 */
};

/* Sets the holder of the access's address, and the flag that tells whether the heap is followed. */
void data_space_locate(const struct data_view *view, struct access *access);
