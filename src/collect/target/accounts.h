/* Reads what the kernel counts for each process anyway: reads and writes, and the time
 * that threads wait for a CPU. Those tell why a program is slow where its kernel time cannot be
 * sampled. Whatever cannot be read stays 0. */
#pragma once

#include "base/map.h"
#include "recording/facts.h"

/* `{0}` is ready for use. */
struct accounts {
    struct map last_values; /* by id and counter */
    bool is_from_birth;     /* all that a process has done belongs to the recording */
    uint32_t command;
    int command_io; /* if there is a command: its `io`, which only root may open once it has ended
                     */
};

/* For a command that has not been released yet. */
void accounts_follow_command(struct accounts *accounts, uint32_t pid);
/* Each adds to `usage` what has happened since it was last called for that id. */
void accounts_poll_process(struct accounts *accounts, uint32_t pid, struct usage *usage);
void accounts_poll_thread(struct accounts *accounts, uint32_t tid, struct usage *usage);
void accounts_free(struct accounts *accounts);
