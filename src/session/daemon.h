/* The process that samples for a session, and answers its commands. When sampling ends by itself it
 * stays, so that the binaries that it holds can still give their names. */
#pragma once

#include "collect/run.h"
#include "session/stretches.h"

struct session_daemon {
    struct session_folder *folder;
    struct plan plan;
    struct run run;
    struct session_parts parts;
    struct stretches stretches;
    int listener, poller;
    bool has_ended, must_quit;
    struct session_status facts; /* its `target` and `reason` */
};

/* The folder must be locked. An earlier session's parts are removed only if this succeeds. */
ERROR_RESULT struct error *session_daemon_start(struct session_daemon *daemon,
                                                struct session_folder *folder,
                                                const struct plan *plan,
                                                const struct session_options *options);
/* Returns when told to quit, on a signal, or when the folder has been removed. */
void session_daemon_serve(struct session_daemon *daemon);
