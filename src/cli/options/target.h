/* The options that say whom to watch: -p, -a, -C and --cgroup. */
#pragma once

#include "cli/frame/command.h"
#include "collect/plan.h"

struct target_settings {
    u64_vec pids;
    bool all;
    const char *cpus, *cgroup;
};

extern const struct command_option target_options[];

/* Whether any of the options was given. */
bool target_is_named(const struct target_settings *settings);
/* Sets the plan's target, command, pids, CPUs and cgroup. `command` may be NULL or empty. With -a
 * or
 * --cgroup it only bounds the run; -C narrows any target; with no target at all, it is the whole
 * system. Free the plan's `pids` and `cpus` even if this fails. */
ERROR_RESULT struct error *target_choose(const struct target_settings *settings,
                                         char *const *command, struct plan *plan);
