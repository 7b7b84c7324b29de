/* One recording from start to end: launches or attaches, and samples until the target ends, the
 * time is up or a signal says so. */
#pragma once

#include "collect/attach.h"
#include "collect/cpu_watch.h"
#include "collect/destination.h"
#include "collect/launch.h"
#include "collect/signals.h"

struct run {
    const struct plan *plan;
    struct launch launch;
    struct signals signals;
    struct destination output;
    struct recorder recorder;
    struct attachment_list attached;
    struct cpu_watch cpus;
    struct run_end end;
    bool command_escaped;
};

struct run_observer {
    void (*tick)(void *context, const struct recorder *recorder); /* a few times a second */
    void *context;
};

/* When it returns without an error, the command runs and the file has its name.
 * Close the run even if this fails. */
ERROR_RESULT struct error *run_start(struct run *run, const struct plan *plan, const char *path);
/* Afterwards the events and the file are closed, also on an error, and the tracker still holds its
 * files. A command may be running yet. */
ERROR_RESULT struct error *run_record(struct run *run, const struct run_observer *observer);

bool run_command_is_running(struct run *run);
/* Passes signals on until the command has ended, and returns its exit status; 0 without one. */
int run_wait(struct run *run);
void run_close(struct run *run);
