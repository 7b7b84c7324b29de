/* The live status line of a recording.
 *
 * A launched command shares the terminal, and its output must not be drawn over. So the status
 * then gets a line of its own above the cursor, and stops changing once anything else writes. */
#pragma once

#include "cli/frame/console.h"
#include "collect/recorder.h"

struct record_status {
    struct console *console;
    bool shares_terminal;
    int write_watch; /* inotify on the terminal, or -1 once the status has given way */
    bool has_line;
};

/* Call it before the command starts. */
void record_status_open(struct record_status *status, struct console *console,
                        bool shares_terminal);
/* A run_observer's tick; `context` is the struct record_status. */
void record_status_update(void *context, const struct recorder *recorder);
void record_status_close(struct record_status *status);
