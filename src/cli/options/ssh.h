/* The options that name another machine, shared by record and doctor. */
#pragma once

#include "base/arena.h"
#include "cli/frame/command.h"
#include "remote/ssh.h"

/* They fill a struct ssh_target. */
extern const struct command_option ssh_options[];

/* Checks that they agree, and fills in the defaults. */
ERROR_RESULT struct error *ssh_options_finish(struct ssh_target *target);

/* The command line that has the collector do on the target what `call` asks. */
struct forwarded {
    string_vec words;
    struct arena arena;
};

/* Takes every option that was given and that `is_local` does not claim, then the other words. */
struct forwarded forward_command(const struct invocation *call, const char *name,
                                 bool (*is_local)(const struct given_option *given));
void forwarded_free(struct forwarded *forwarded);
