/* What the files of scorch-collect share. */
#pragma once

#include "cli/record/run.h"
#include "recording/writer.h"

/* The work of `record`, given an invocation with that command's settings. */
ERROR_RESULT struct error *collector_record(struct invocation *call, bool hold_files,
                                            const struct record_hooks *hooks);

extern const struct command serve_command;
