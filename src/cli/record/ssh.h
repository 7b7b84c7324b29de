/* The course of `record --ssh`. */
#pragma once

#include "cli/frame/command.h"
#include "collect/file/destination.h"
#include "remote/ssh.h"
#include "symbols/resolve.h"

struct ssh_record {
    const struct ssh_target *target;
    const string_vec *words; /* for the collector */
    const char *path;
    const struct resolve_options *search; /* for the files that need not be fetched */
    /* Names and summarises the recording, and frees it. NULL leaves it without names. */
    struct error *(*finish)(struct invocation *call, struct recording *recording,
                            struct destination *output);
};

ERROR_RESULT struct error *ssh_record_run(struct invocation *call, const struct ssh_record *job);
