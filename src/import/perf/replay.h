/* Takes the kernel's records of a perf.data in time order, and makes a recording of them. */
#pragma once

#include "import/perf/binaries.h"
#include "import/perf/events.h"
#include "import/perf/kernel.h"
#include "import/perf/notes.h"
#include "probes/accesses/finder.h"

/* Must not move once it is opened. */
struct perf_replay {
    struct perf_scene *scene;
    struct writer *writer;
    struct tracker *tracker; /* NULL until a record needs it: a pipe first has to tell the run */
    struct file_origin origin;
    struct access_finder accesses;
    struct perf_binaries binaries;
    struct perf_kernel kernel;
    struct perf_events events;
    const struct arch *arch;       /* NULL if it is none of ours */
    DICT(uint64_t) counter_values; /* by id and thread */
    uint64_t first_time, last_time;
    uint64_t task_records, next_census;
    uint64_t omitted[OMISSIONS];
};

/* `fd` is for the recording. */
void perf_replay_open(struct perf_replay *replay, struct perf_scene *scene, int fd);
/* `time` is 0 if the record has none. */
ERROR_RESULT struct error *perf_replay_take(struct perf_replay *replay, struct span record,
                                            uint64_t time);
ERROR_RESULT struct error *perf_replay_finish(struct perf_replay *replay, bool is_complete);
void perf_replay_close(struct perf_replay *replay);
