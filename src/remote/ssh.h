/* The user's own ssh, as a child process that runs one shell on the target. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vec.h"

#include <signal.h>
#include <stdbool.h>

struct ssh_target {
    const char *host;   /* [USER@]HOST, or NULL for this machine */
    string_vec options; /* each goes to ssh after -o */
    bool sudo;
    uint64_t patience_ns; /* how long either end waits for a silent connection */
};

struct ssh {
    pid_t pid; /* 0 once it was waited for */
    int to_shell, from_shell, errors;
    int exit_status;
    struct buffer said; /* the end of its standard error, which is also the remote shell's */
};

/* Refuses what ssh, or a shell that its configuration starts, could take for more than a name. */
ERROR_RESULT struct error *ssh_check_host(const char *host);
/* `mask` is the signal mask to run it with. Close it even if this fails. */
ERROR_RESULT struct error *ssh_start(struct ssh *ssh, const struct ssh_target *target,
                                     const sigset_t *mask);
/* Takes what is waiting on `errors` into `said`. */
void ssh_listen(struct ssh *ssh);
/* Closes its input, and ends it unless it ends by itself within `grace_ns`. */
void ssh_stop(struct ssh *ssh, uint64_t grace_ns);
void ssh_close(struct ssh *ssh);

/* The last line of `said` that holds `text`, or NULL. The caller frees it. */
char *ssh_said(struct ssh *ssh, const char *text);
/* Why a stopped ssh did not reach a shell. */
ERROR_RESULT struct error *ssh_explain_failure(struct ssh *ssh, const char *host);
