/* Says in the recording where a program gets memory in ways that the heap library does not see. */
#pragma once

#include "base/interner.h"
#include "track/process/processes.h"

/* Set `writer`, and leave the rest zero. */
struct heap_bypasses {
    struct writer *writer;
    struct map examined; /* ids of modules */
    struct interner told;
};

/* Looks in the process's files for allocators that are compiled in, or called by their own names.
 */
void bypasses_examine(struct heap_bypasses *bypasses, const struct process *process);
/* For HEAP_OTHER_MALLOC and HEAP_OWN_BINDING. */
void bypasses_note_malloc(struct heap_bypasses *bypasses, const struct process *process,
                          uint64_t address);
void bypasses_note_binding(struct heap_bypasses *bypasses, struct span path);
void bypasses_free(struct heap_bypasses *bypasses);
