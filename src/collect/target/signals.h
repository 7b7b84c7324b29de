/* The signals that end a recording, or that are meant for the profiled command.
 *
 * The command shares Scorch's process group, so Ctrl-C and `kill -- -GROUP` reach it directly,
 * while `kill PID` reaches Scorch alone and must be passed on. The kernel does not say which of the
 * two happened, and a second copy of a signal would harm many programs. So an idle process, the
 * witness, stands in the group: a signal that it got too needs no passing on. */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <stdbool.h>

struct signals {
    int fd; /* readable when signals_next has something, or a child has ended */
    sigset_t old_mask, ignored_at_start;
    pid_t witness;
    int witness_channel;
};

struct caught_signal {
    int number;
    bool reached_group; /* the command has it already */
    bool was_ignored;   /* when Scorch started, and so by the command too */
};

/* Holds the signals back until signals_close. Call it after the command was forked. */
ERROR_RESULT struct error *signals_open(struct signals *signals, bool has_command);
bool signals_next(struct signals *signals, struct caught_signal *caught);
/* Sends it to the command, unless that has it already or `command` is 0. */
void signals_pass_on(const struct caught_signal *caught, pid_t command);
void signals_close(struct signals *signals);
