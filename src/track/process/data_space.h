/* What holds an address of a process: a module's data, a stack or just a mapping. */
#pragma once

#include "base/dict.h"
#include "recording/access.h"
#include "track/process/processes.h"

/* The names of the data mappings of all processes. `{0}` is an empty table. */
struct mapping_names {
    DICT(const char *) by_path;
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
    struct modules *modules;
    const struct process *process;
    uint64_t stack_pointer; /* or 0 */
};

/* Leaves `holder` as it is if nothing is known to be mapped there. */
void data_space_locate(const struct data_view *view, uint64_t address, struct holder *holder);
