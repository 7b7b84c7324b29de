/* The options that say what to record, shared by scorch and scorch-collect. */
#pragma once

#include "cli/options/events.h"
#include "cli/options/target.h"

struct record_settings {
    struct target_settings target;
    struct event_settings events;
    const char *output;
    uint64_t frequency, period;
    uint64_t duration_ns, delay_ns;
    bool paused, terminate, keep_stacks, no_command_lines, no_runtimes, no_markers;
    uint64_t readers;
    bool per_task, per_cpu, no_adapt;
};

#define RECORD_SUMMARY "sample a command, running processes or the whole system"
#define RECORD_SYNOPSIS                                                                            \
    "[OPTIONS] [--] COMMAND [ARG...]\n"                                                            \
    "[OPTIONS] -p PID[,PID...]\n"                                                                  \
    "[OPTIONS] -a | --cgroup PATH [[--] COMMAND [ARG...]]"
#define NO_COMMAND_LINES_HELP                                                                      \
    "keep only the programs' names; without it, arguments stay with their secrets masked"
#define RECORD_DEFAULTS                                                                            \
    { .output = DEFAULT_RECORDING }

extern const struct command_option record_options[];
/* All but the first, for a command whose -o means something else. */
#define RECORD_OPTIONS_BUT_OUTPUT (record_options + 1)

/* Checks that the options and the words agree, without a look at this machine. */
ERROR_RESULT struct error *record_settings_check(const struct record_settings *settings,
                                                 const struct invocation *call);
/* Makes that check too. Free the plan even if this fails. */
ERROR_RESULT struct error *record_plan_make(const struct record_settings *settings,
                                            const struct invocation *call, struct plan *plan);
void record_plan_free(struct plan *plan);
