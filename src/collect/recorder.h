/* Carries records from the rings through the probes and the tracker into the file, and keeps the
 * totals that are measured apart from the samples. */
#pragma once

#include "collect/file/spool.h"
#include "collect/sampler/sampler.h"
#include "track/tracker.h"

struct recorder;

/* Creates the plan's probes, and changes nothing about this process, so a command can be forked
 * afterwards. The plan must outlive the recorder. */
struct recorder *recorder_new(const struct plan *plan);
/* NAME=VALUE strings that the probes want in the command's environment. It ends with NULL, and
 * lasts until recorder_open. */
char *const *recorder_environment(const struct recorder *recorder);
/* Opens the rings and writes the start of the file. `spool` is what `output_fd` leads to, or NULL.
 */
ERROR_RESULT struct error *recorder_open(struct recorder *recorder, int output_fd,
                                         struct spool *spool);
/* Closes the events and rings at once, for a recorder that lives on for the sake of its tracker. */
void recorder_close_events(struct recorder *recorder);
void recorder_free(struct recorder *recorder);

/* Its parts, once it is open. */
struct sampler *recorder_sampler(struct recorder *recorder);
struct tracker *recorder_tracker(const struct recorder *recorder);
struct writer *recorder_writer(const struct recorder *recorder);
/* The totals since the start. The caller keeps the kernel's own accounts in them up to date. */
struct usage *recorder_usage(struct recorder *recorder);

struct recorder_progress {
    bool has_started, is_paused;
    uint64_t start_time;
    uint64_t samples;
    uint32_t latest_tid; /* of a sample, or 0 */
    /* These are as of the last flush. The last two are of the recording that is being written. */
    uint64_t lost_samples, duration_ns, sampled_ns, file_size;
};

struct recorder_progress recorder_progress(const struct recorder *recorder);

/* For a thread that is already running; see sampler_watch. */
ERROR_RESULT struct error *recorder_watch_thread(struct recorder *recorder, uint32_t pid,
                                                 uint32_t tid, enum watch_start start);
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
