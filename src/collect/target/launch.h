/* Starts the command to be profiled. It is forked before Scorch changes anything about itself, and
 * so keeps the terminal, signals, limits and descriptors that it would have had on its own. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

struct launch {
    char *const *command;
    pid_t pid;         /* 0 if there is none, or once it has been waited for */
    pid_t predecessor; /* see launch_hand_over; or 0 */
    int channel;
    int wait_status;
    struct rusage usage; /* of it and the descendants that it waited for */
};

/* Otherwise a file that we open could become standard error. The command still finds them closed.
 */
void reserve_standard_descriptors(void);

/* The child waits for launch_release, and ends without running anything if that never comes.
 * With `output_to_stderr`, its standard output is kept clear of a recording that goes there.
 * `settings` is NULL, or a list of NAME=VALUE for its environment that ends with NULL. */
ERROR_RESULT struct error *launch_prepare(struct launch *launch, char *const *command,
                                          char *const *settings, bool output_to_stderr);
/* Has the waiting child fork another, which takes its place and is Scorch's child too. The first
 * then sleeps until launch_abandon. False if it could not, and is still the one. */
bool launch_hand_over(struct launch *launch);
/* Returns once the exec has happened. If it failed, the error has status 126 or 127. */
ERROR_RESULT struct error *launch_release(struct launch *launch);
/* Whether launch_reap would succeed. Until that is called, /proc still has the command. */
bool launch_has_ended(const struct launch *launch);
/* True if the command has ended. */
bool launch_reap(struct launch *launch);
/* As a shell would give it. */
int launch_exit_status(const struct launch *launch);
/* Ends the children that were never released. One that runs is left alone. */
void launch_abandon(struct launch *launch);
