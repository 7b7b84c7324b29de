/* Gets the heap library into a launched command, and says in the recording where that failed. */
#pragma once

#include "collect/plan.h"
#include "track/heap.h"

/* `{0}` is none. */
struct heap_preload {
    struct heap_channel *channel; /* NULL if the heap is not followed */
    int fd;
    char *problem;     /* why not, or NULL */
    char *settings[4]; /* NAME=VALUE for the command's environment; ends with NULL */
};

/* Does nothing unless the plan asks for it. Failing is no error. */
void heap_preload_open(struct heap_preload *preload, const struct plan *plan);
void heap_preload_close(struct heap_preload *preload);

struct recorder;
/* Before the command is released. */
void heap_preload_start(struct heap_preload *preload, struct recorder *recorder);
/* After the last records were taken. */
void heap_write_rest(struct heap *heap, struct writer *writer);
