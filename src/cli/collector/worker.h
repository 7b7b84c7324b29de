/* The process in which `serve` runs a command of the collector. It has a session of its own, as a
 * job on a terminal has a group, and pipes for input, output and the recording. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "link/link.h"

#include <sys/types.h>

struct worker {
    pid_t pid;       /* 0 before it starts, and once it was waited for */
    int channel;     /* readable when worker_hear has something to do */
    struct map held; /* descriptors of the sampled binaries, by module id */
    bool has_recorded;
};

/* Opens the link's streams to the new process. `words` begin with the program's name. */
ERROR_RESULT struct error *worker_start(struct worker *worker, char **words, size_t count,
                                        struct link *link);
/* Passes the worker's news on to the host, the last of which is its exit. */
void worker_hear(struct worker *worker, struct link *link);
void worker_signal(const struct worker *worker, int number);
/* Gives a worker that still runs a moment to end, and then kills it, though not its command. */
void worker_close(struct worker *worker);
