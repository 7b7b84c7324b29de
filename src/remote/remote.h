/* A collector at work on another machine, over one ssh connection. */
#pragma once

#include "collect/target/signals.h"
#include "remote/news.h"
#include "remote/ssh.h"

struct remote {
    const struct ssh_target *target;
    struct signals signals;
    struct ssh ssh;
    struct link link;
    struct news news;
    int wake_fd;           /* ends a step when it is readable; or -1 */
    bool is_root;          /* the collector is */
    unsigned signals_seen; /* since it was connected */
};

/* Logs in, and starts the collector that fits the target. From now on, signals go to the target.
 * Close it even if this fails. */
ERROR_RESULT struct error *remote_connect(struct remote *remote, const struct ssh_target *target);

/* Has the collector run `words`, the first of which is its command. `fds` are the local ends of
 * the streams before STREAM_FILE; they stay the caller's. An input of -1 is empty. */
void remote_run(struct remote *remote, const string_vec *words, const int fds[STREAM_FILE]);
/* Carries streams, messages and signals for a moment. An error means that the connection is lost.
 */
ERROR_RESULT struct error *remote_step(struct remote *remote);
/* Whether the collector has exited, and all its output was delivered. */
bool remote_has_ended(const struct remote *remote);
/* The collector's own error, if it had one, put in the host's terms. */
ERROR_RESULT struct error *remote_take_failure(struct remote *remote);
/* Hangs up. Closing it again does nothing. */
void remote_close(struct remote *remote);
