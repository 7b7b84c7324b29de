/* The course of a `record` command, shared by scorch and scorch-collect. */
#pragma once

#include "cli/frame/command.h"
#include "collect/run.h"

/* Called once the file is complete, while the run still holds the sampled binaries.
 * It may close the run's recorder. */
typedef struct error *record_epilogue(struct invocation *call, struct run *run);

struct record_hooks {
    record_epilogue *epilogue;
    void (*started)(void); /* called once sampling has begun; may be NULL */
};

/* Refuses to write a recording to a terminal. */
ERROR_RESULT struct error *record_check_path(const char *path);

/* Does destination_rescue, and tells what it did even on a quiet console. */
ERROR_RESULT struct error *record_rescue(struct console *console, struct destination *output);

/* Records, calls `epilogue`, and waits for a command that is still running, even after an error.
 * `pattern` names the file as in output_name_make. */
ERROR_RESULT struct error *record_run(struct invocation *call, const struct plan *plan,
                                      const char *pattern, const struct record_hooks *hooks);

/* The closing line for a recording that has no names yet. */
void record_say_unresolved(struct invocation *call, const struct run *run);
