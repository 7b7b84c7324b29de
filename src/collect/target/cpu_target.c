#include "collect/target/cpu_target.h"

#include "base/file.h"
#include "base/text.h"
#include "events/refusal.h"
#include "machine/cgroup.h"
#include "machine/system.h"
#include "track/process/proc.h"

#include <errno.h>
#include <unistd.h>

bool cpu_target_includes(const struct cpu_target *target, uint32_t cpu) {
    vec_for_each (chosen, &target->plan->cpus)
        if (*chosen == cpu)
            return true;
    return !target->plan->cpus.len;
}

void cpu_target_cpus(const struct cpu_target *target, u32_vec *cpus) {
    AUTO_VEC u32_vec online = {0};
    system_online_cpus(&online);
    vec_for_each (cpu, &online)
        if (cpu_target_includes(target, *cpu))
            vec_push(cpus, *cpu);
}

struct perf_scope cpu_target_scope(const struct cpu_target *target, uint32_t cpu) {
    return (struct perf_scope){target->cgroup_fd, (int)cpu, target->cgroup_fd >= 0};
}

/* One that is merely offline may come back. */
static struct error *check_cpus(const struct plan *plan, size_t online_count) {
    AUTO_FREE char *online = file_read_text("/sys/devices/system/cpu/online");
    vec_for_each (cpu, &plan->cpus) {
        AUTO_FREE char *folder = string_format("/sys/devices/system/cpu/cpu%u", *cpu);
        if (online && access(folder, F_OK) != 0)
            return error_hint(error_new("this machine has no CPU %u", *cpu), "-C %s", online);
    }
    if (online_count)
        return NULL;
    return error_hint(error_new("none of the CPUs chosen with -C is online"), "-C %s",
                      online ? online : "0");
}

static struct error *refusal_of_cgroup(int fd, int cause) {
    if (cause == EINVAL)
        return error_hint(error_new("this kernel cannot limit perf events to a cgroup"),
                          "-a, or a kernel that was built with CONFIG_CGROUP_PERF=y");
    if (cgroup_is_due_perf_events(fd))
        return error_hint(
            error_new("the kernel attaches perf events to cgroups only once some controller has "
                      "been enabled"),
            "as root, in the root cgroup's folder: echo +pids > cgroup.subtree_control");
    return error_hint(
        error_new("it is not in the hierarchy that has the perf_event controller"),
        "the path on the perf_event line of /proc/PID/cgroup, or else on its 0:: line");
}

static struct error *check_permission(const struct cpu_target *target, uint32_t cpu) {
    struct perf_event_attr timer = perf_event_timer();
    AUTO_CLOSE int fd = perf_event_open(&timer, cpu_target_scope(target, cpu));
    if (fd >= 0)
        return NULL;
    int cause = errno;
    if (cause == EACCES || cause == EPERM || cause == ENOSYS)
        return refusal_of_cpus(cause);
    if (target->cgroup_fd >= 0 && (cause == EINVAL || cause == EBADF || cause == ENOENT))
        return refusal_of_cgroup(target->cgroup_fd, cause);
    return error_hint(error_errno(cause, "the kernel refuses"), "scorch doctor");
}

/* Samples carry the pids of our namespace, which another's /proc would give the wrong names. */
static struct error *check_proc(void) {
    char text[16] = "";
    uint64_t pid;
    if (readlink("/proc/self", text, sizeof text - 1) > 0 &&
        text_parse_number(text, 1, INT32_MAX, &pid) && pid == (uint64_t)getpid())
        return NULL;
    return error_hint(error_new("/proc is not mounted, or belongs to another pid namespace"),
                      "sudo mount -t proc proc /proc");
}

struct error *cpu_target_open(struct cpu_target *target, const struct plan *plan) {
    *target = (struct cpu_target){plan, -1};
    AUTO_VEC u32_vec cpus = {0};
    cpu_target_cpus(target, &cpus);
    struct error *err = check_cpus(plan, cpus.len);
    if (!err && plan->cgroup)
        err = cgroup_open(plan->cgroup, &target->cgroup_fd);
    if (err || !cpus.len || !plan_is_per_cpu(plan))
        return err;
    err = check_permission(target, cpus.items[0]);
    err = err ? err : check_proc();
    if (!err)
        return NULL;
    return plan->cgroup ? error_wrap(err, "cannot profile cgroup %s", plan->cgroup)
                        : error_wrap(err, "cannot profile the whole system");
}

void cpu_target_close(struct cpu_target *target) {
    if (target->plan)
        file_close(&target->cgroup_fd);
    target->plan = NULL;
}

bool cpu_target_exists(const struct cpu_target *target) {
    return target->cgroup_fd < 0 || cgroup_exists(target->cgroup_fd);
}

void cpu_target_list_processes(const struct cpu_target *target, u32_vec *pids) {
    if (target->cgroup_fd >= 0)
        cgroup_list_processes(target->cgroup_fd, pids);
    else
        proc_list_processes(pids);
}
