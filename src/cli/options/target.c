#include "cli/options/target.h"

#include "machine/cgroup.h"
#include "machine/system.h"

#define AT(field) offsetof(struct target_settings, field)

const struct command_option target_options[] = {
    {'p', "pid", "PID[,PID...]",
     "attach to running processes, with their threads and children, until they end or Ctrl-C",
     option_numbers, AT(pids), 1, INT32_MAX},
    {'a', "all", NULL, "the whole system: every process, and the kernel", option_flag, AT(all)},
    {0, "cgroup", "PATH",
     "a cgroup and those below it: its folder, or its path as /proc/PID/cgroup shows it",
     option_text, AT(cgroup)},
    {'C', "cpus", "CPULIST",
     "only what runs on these CPUs, such as 0,2-3; with no other target, all that runs there",
     option_text, AT(cpus)},
    {0},
};

bool target_is_named(const struct target_settings *settings) {
    return settings->pids.len || settings->all || settings->cgroup || settings->cpus;
}

struct error *target_choose(const struct target_settings *settings, char *const *command,
                            struct plan *plan) {
    plan->command = command && *command ? command : NULL;
    bool is_all = settings->all || (settings->cgroup && cgroup_is_everything(settings->cgroup));
    plan->cgroup = is_all ? NULL : settings->cgroup;
    plan->target = settings->pids.len         ? TARGET_PROCESSES
                   : plan->cgroup             ? TARGET_CGROUP
                   : plan->command && !is_all ? TARGET_COMMAND
                                              : TARGET_SYSTEM;
    vec_for_each (pid, &settings->pids)
        vec_push(&plan->pids, (uint32_t)*pid);
    if (settings->pids.len && plan->command)
        return error_hint(usage_error("give either a command or -p, not both"),
                          "-p PID --duration 10s");
    if ((settings->pids.len > 0) + settings->all + (settings->cgroup != NULL) > 1)
        return usage_error("give only one of -p, -a and --cgroup");
    if (settings->cpus && !cpu_list_parse(settings->cpus, &plan->cpus))
        return error_hint(usage_error("-C: '%s' is not a list of CPUs", settings->cpus),
                          "-C 0,2-3");
    return NULL;
}
