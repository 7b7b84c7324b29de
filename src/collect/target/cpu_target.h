/* The CPUs that a plan chooses and, for the whole system or a cgroup, what to watch on them. Such
 * events belong to a CPU and not to a thread, so their period runs on from task to task. */
#pragma once

#include "collect/plan.h"
#include "events/perf_event.h"

/* `{0}` is closed. */
struct cpu_target {
    const struct plan *plan;
    int cgroup_fd; /* -1 unless the target is a cgroup */
};

/* For any plan: checks that one of its CPUs is online and, if it is per CPU, that this user may
 * watch it. The plan must outlive the target. Close it even if this fails. */
ERROR_RESULT struct error *cpu_target_open(struct cpu_target *target, const struct plan *plan);
void cpu_target_close(struct cpu_target *target);

bool cpu_target_includes(const struct cpu_target *target, uint32_t cpu);
/* Appends those of its CPUs that are online now. */
void cpu_target_cpus(const struct cpu_target *target, u32_vec *cpus);

/* These are for plans that are per CPU. */

/* An event in this scope must not have `inherit` or `enable_on_exec`. */
struct perf_scope cpu_target_scope(const struct cpu_target *target, uint32_t cpu);
/* False once its cgroup has been removed. */
bool cpu_target_exists(const struct cpu_target *target);
void cpu_target_list_processes(const struct cpu_target *target, u32_vec *pids);
