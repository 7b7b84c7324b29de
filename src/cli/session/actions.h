/* The actions of the `session` command, shared by scorch and scorch-collect. */
#pragma once

#include "cli/options/record.h"
#include "recording/source.h"
#include "session/session.h"

struct session_settings {
    struct record_settings record; /* its `output` is NULL unless that was given */
    const char *folder;
    struct session_options options;
    unsigned format;
    bool no_resolve;
    enum source_keeping sources;
};

/* What differs between the two programs. */
struct session_program {
    size_t remembered; /* see writer_new */
    bool is_frugal;    /* as in struct plan */
    /* Adds names to a dump that is in `path`, and sums it up. NULL where that cannot be done. */
    struct error *(*resolve)(struct invocation *call, const struct session_dump *dump,
                             const char *path, enum source_keeping sources);
};

#define SESSION_USAGE                                                                              \
    "start [OPTIONS] -a | --cgroup PATH | -p PID[,PID...] | -- COMMAND [ARG...]\n"                 \
    "status | pause | resume | reset [--dir DIR]\n"                                                \
    "dump | stop [-o FILE] [--dir DIR]"
#define SESSION_DESCRIPTION                                                                        \
    "`start` returns once a daemon samples; with no target, it takes the whole system. `dump`\n"   \
    "writes all that was sampled since then, or since `reset`, while sampling goes on. `stop`\n"   \
    "does the same and ends the session. `status` exits with 0 only if there is a daemon."

extern const struct command_option session_options[];

ERROR_RESULT struct error *session_run(struct invocation *call,
                                       const struct session_program *program);
