/* One recording from start to end: launches or attaches, and samples until the target ends, the
 * time is up or a signal says so. */
#pragma once

#include "collect/file/destination.h"
#include "collect/steering.h"
#include "collect/target/accounts.h"
#include "collect/target/attach.h"
#include "collect/target/cpu_watch.h"
#include "collect/target/launch.h"
#include "collect/target/signals.h"

struct run {
    const struct plan *plan;
    struct launch launch;
    struct signals signals;
    struct destination output;
    int steering;              /* see run_listen */
    struct recorder *recorder; /* its user may free it after run_finish, and leave NULL */
    struct attachment_list attached;
    struct cpu_watch cpus;
    struct accounts accounts;
    struct run_end end;
    uint64_t sample_from; /* when the delay is over; may be changed until then */
    uint64_t began, next_check, next_poll;
    bool is_over; /* `end` says why */
    bool command_escaped;
};

struct run_observer {
    void (*tick)(void *context, const struct recorder *recorder); /* a few times a second */
    void *context;
};

/* When it returns without an error, the command runs and the file has its name.
 * Close the run even if this fails. */
ERROR_RESULT struct error *run_start(struct run *run, const struct plan *plan, const char *path);
/* The two halves of run_start. After the first, the command has its working folder, and the run has
 * no more use for ours. */
ERROR_RESULT struct error *run_prepare(struct run *run, const struct plan *plan, const char *path);
ERROR_RESULT struct error *run_begin(struct run *run);
/* From now on, requests to steer the run wait for run_record. */
void run_listen(struct run *run);
/* Afterwards the events are closed and the file is finished, also on an error, and the tracker
 * still holds its files. A command may be running yet. */
ERROR_RESULT struct error *run_record(struct run *run, const struct run_observer *observer);

/* The two halves of run_record, for a caller that has other work between steps. A step takes a
 * fraction of a second at most, and less if `wake_fd` is readable, as it must be whenever
 * `signals.fd` is. `err` is that of the last step, and is passed on. */
ERROR_RESULT struct error *run_step(struct run *run, int wake_fd);
ERROR_RESULT struct error *run_finish(struct run *run, struct error *err);

/* Between steps. After a request to stop, the run is over and wants run_finish. */
struct steering_reply run_steer(struct run *run, enum steer steer);

bool run_command_is_running(struct run *run);
/* Passes signals on until the command has ended, and returns its exit status; 0 without one. */
int run_wait(struct run *run);
void run_close(struct run *run);
