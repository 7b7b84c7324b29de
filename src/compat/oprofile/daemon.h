/* opcontrol's daemon: one of Scorch's background sessions, whose dumps go into an OProfile session.
 * Each dump replaces the daemon's one recording there. */
#pragma once

#include "cli/frame/command.h"
#include "compat/oprofile/setup.h"
#include "session/session.h"

/* `{0}` is closed. */
struct daemon {
    struct session_folder folder;
    struct session_status status;
};

enum after_dump {
    GO_ON,
    BEGIN_ANEW, /* with no samples, and another recording */
    END,
};

/* Finds out its state. Close it even if this fails. */
ERROR_RESULT struct error *daemon_open(struct daemon *daemon);
void daemon_close(struct daemon *daemon);
/* Whether there are samples to dump, even if the process has died. */
bool daemon_has_samples(const struct daemon *daemon);
/* The session that it was started for, which the caller frees; or NULL. */
char *daemon_session(const struct daemon *daemon);

/* Samples the whole system for `session`. Completes the events of `setup`. */
ERROR_RESULT struct error *daemon_start(struct daemon *daemon, struct invocation *call,
                                        struct setup *setup, const char *session, bool paused);
ERROR_RESULT struct error *daemon_dump(struct daemon *daemon, enum after_dump after);

/* False also if this user may not know. */
bool daemon_samples_into(const char *session);
