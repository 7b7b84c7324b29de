/* Carries records from the rings through the tracker into the file, and keeps the accounts. */
#pragma once

#include "collect/access_watch.h"
#include "collect/file/spool.h"
#include "collect/sampler/idle.h"
#include "collect/sampler/sampler.h"
#include "collect/sampler/thread_cost.h"
#include "track/tracker.h"

struct recorder {
    struct sampler sampler;
    struct writer *writer;
    struct spool *spool; /* that the writer writes to, or NULL; borrowed */
    struct tracker *tracker;
    struct waits *waits;           /* or NULL */
    struct access_watch *accesses; /* or NULL */
    struct map late_threads;       /* watched, though they may have inherited some events already */

    bool is_sampling;      /* from the start on, even while paused */
    uint64_t paused_since; /* or 0 */
    uint64_t start_time;
    uint64_t sample_epoch; /* the start, on the samples' clock */
    uint64_t samples;
    struct usage usage;    /* the caller keeps `user_ns` and `system_ns` up to date */
    struct usage earlier;  /* the part of that which belongs to recordings before this one */
    uint64_t uncounted_ns; /* CPU time before the start, and in pauses */
    struct idle_meter idle;
    u64_vec idle_counts;     /* by event: what the idle task's samples stood for */
    u64_vec throttled_since; /* by ring and event */

    bool awaits_exec; /* of the command, whose samples until then are of Scorch's own code */
    bool is_urgent;   /* it has raised its priority */
    int old_nice;
    unsigned told_gears; /* a bit for each */
    uint64_t next_crowd_check;
    struct thread_cost thread_cost;

    uint64_t next_flush, next_count;
    uint64_t flushed_peak; /* of the recorder's memory, in bytes, when that last caused a flush */
    struct error *write_error; /* of a flush within a drain; the next flush returns it */
    uint64_t task_quiet_until, task_backoff;
};

/* Opens the rings and writes the start of the file. Close it even if this fails. */
ERROR_RESULT struct error *recorder_open(struct recorder *recorder, const struct plan *plan,
                                         int output_fd);
void recorder_close(struct recorder *recorder);

/* For a plan that is per CPU; see sampler_watch_cpu. */
ERROR_RESULT struct error *recorder_watch_cpu(struct recorder *recorder, uint32_t cpu);
/* Time in the recording counts from here. */
void recorder_start(struct recorder *recorder, bool enable_events);
/* While paused, processes are followed, but nothing is sampled or counted. */
void recorder_pause(struct recorder *recorder, bool pause);
void recorder_drain(struct recorder *recorder);
/* Keeps the rings drained and the file flushed until `deadline`, or until `wake_fd` is readable. */
ERROR_RESULT struct error *recorder_run_until(struct recorder *recorder, uint64_t deadline,
                                              int wake_fd);
/* Brings the file up to this moment, with exact totals and all names. Sampling goes on. */
ERROR_RESULT struct error *recorder_checkpoint(struct recorder *recorder);
/* After a checkpoint, leaves the file as it is and begins a self-contained recording in `fd`, whose
 * times and totals count from that checkpoint. `kept` is as for tracker_restart. */
ERROR_RESULT struct error *recorder_restart(struct recorder *recorder, int fd, uint64_t kept);
/* Stops sampling and writes all that remains. `least_cpu_ns` is CPU time known by other means. */
ERROR_RESULT struct error *recorder_finish(struct recorder *recorder, const struct run_end *end,
                                           uint64_t least_cpu_ns);
