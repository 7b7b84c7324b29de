#include "events/refusal.h"

#include "base/text.h"
#include "events/perf_event.h"
#include "machine/sysctl.h"
#include "machine/system.h"
#include "track/process/proc.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static struct error *paranoid_refusal(const char *forbidden, int needed_level) {
    AUTO_FREE char *advice = sysctl_advice((struct sysctl){SYSCTL_PARANOID, needed_level});
    return error_hint(error_new("kernel.perf_event_paranoid is %d, which forbids %s",
                                system_paranoid_level(), forbidden),
                      "%s", advice);
}

static struct error *security_module_refusal(int errno_value) {
    return error_hint(error_errno(errno_value, "a security module (SELinux, AppArmor or lockdown) "
                                               "or a sandbox forbids perf events"),
                      "sudo dmesg | grep -iE 'denied|lockdown'");
}

struct error *refusal_of_open_files(uint64_t needed) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t enough = 2 * (needed > limit.rlim_cur ? needed : (uint64_t)limit.rlim_cur) + 1024;
    return error_hint(error_new("the limit on open files (ulimit -n) is %" PRIu64
                                ", which is too low: each thread needs some for each CPU",
                                (uint64_t)limit.rlim_cur),
                      "sudo prlimit --nofile=%" PRIu64 " --pid $$", enough);
}

struct error *refusal_of_profiling(void) {
    struct perf_event_attr timer = perf_event_timer();
    int cause = perf_event_try(&timer);
    if (!cause)
        return NULL;
    if (cause == EMFILE)
        return refusal_of_open_files(0);
    if (perf_event_is_intercepted() && prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0)
        return error_hint(
            error_new("a seccomp filter blocks perf_event_open, as containers do by default"),
            "docker run --cap-add PERFMON ...  # or: --security-opt seccomp=unconfined\n"
            "sudo scorch record -p PID  # on the host, which needs no change to the container");
    if (cause == ENOSYS || system_paranoid_level() == PARANOID_UNKNOWN)
        return error_hint(error_errno(cause, "this kernel has no perf events"),
                          "boot a kernel that was built with CONFIG_PERF_EVENTS=y");
    if (cause != EACCES && cause != EPERM)
        return error_errno(cause, "the kernel refuses even the timer event");
    if (system_paranoid_level() > 2)
        return paranoid_refusal("all profiling to ordinary users", 2);
    return security_module_refusal(cause);
}

struct error *refusal_of_kernel_samples(void) {
    if (system_paranoid_level() > 1)
        return paranoid_refusal("sampling in the kernel to ordinary users", 1);
    return security_module_refusal(EACCES);
}

struct error *refusal_of_cpus(int errno_value) {
    int level = system_paranoid_level();
    if (perf_event_is_intercepted() || level == PARANOID_UNKNOWN)
        return refusal_of_profiling();
    if (level <= 0 || system_has_capability(CAP_SYS_ADMIN) ||
        (level <= 2 && system_has_capability(CAP_PERFMON)))
        return security_module_refusal(errno_value);
    AUTO_FREE char *advice = sysctl_advice((struct sysctl){SYSCTL_PARANOID, 0});
    /* Level 3 is an addition by distributions, and only CAP_SYS_ADMIN gets past it. */
    const char *capability = level > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
    return error_hint(error_new("kernel.perf_event_paranoid is %d, and watching whole CPUs needs 0 "
                                "or %s",
                                level, capability),
                      "%s\n%s",
                      geteuid() ? "the same command with sudo" : "docker run --cap-add PERFMON ...",
                      advice);
}

static struct error *foreign_process(uint32_t pid) {
    uint32_t uid;
    struct error *err;
    if (proc_owner(pid, &uid) && uid != getuid()) {
        const struct passwd *user = getpwuid(uid);
        err = user ? error_new("it belongs to user %s", user->pw_name)
                   : error_new("it belongs to user %u", uid);
    } else {
        err = error_new("it has changed its user, group or capabilities, or forbids tracing");
    }
    if (geteuid() == 0)
        return error_hint(err, "give Scorch CAP_PERFMON and CAP_SYS_PTRACE, as with "
                               "`docker run --cap-add PERFMON --cap-add SYS_PTRACE`");
    return error_hint(err, "sudo scorch record -p %u", pid);
}

/* 0 if an event can be opened on the process, or else errno. */
static int try_process(uint32_t pid) {
    /* The main thread may have exited, and others may be about to. */
    AUTO_VEC u32_vec tids = {0};
    vec_push(&tids, pid);
    proc_list_threads(pid, &tids);
    struct perf_event_attr timer = perf_event_timer();
    int cause = ESRCH;
    vec_for_each (tid, &tids) {
        int fd = perf_event_open(&timer, (struct perf_scope){(int)*tid, -1});
        if (fd >= 0)
            return close(fd);
        cause = errno == ESRCH ? cause : errno;
    }
    return cause;
}

struct error *refusal_of_process(uint32_t pid) {
    struct proc_status status;
    bool has_ended = proc_read_status(pid, &status) && status.has_ended;
    int cause = has_ended ? ESRCH : try_process(pid);
    if (!cause)
        return NULL;
    struct error *err;
    if (cause == ESRCH)
        err =
            error_hint(error_new(has_ended ? "it has already exited" : "there is no such process"),
                       "find the process with `pgrep -a NAME`");
    else if (cause == EACCES || cause == EPERM)
        err = foreign_process(pid);
    else
        err = error_errno(cause, "the kernel refuses");
    return error_wrap(err, "cannot profile process %u", pid);
}

struct error *refusal_of_counters(int errno_value) {
    if (errno_value == EBUSY)
        return error_hint(error_new("another program has taken the hardware counters"),
                          "stop the other profiler");
    if (system_is_virtual_machine())
        return error_hint(
            error_new("this virtual machine has no hardware counters (no PMU)"),
            "turn on the hypervisor's virtual PMU (QEMU: -cpu host), or use a bare-metal machine");
    return error_hint(error_new("the kernel offers no hardware counters (no PMU) that can sample"),
                      "sudo dmesg | grep -iE 'pmu|perfevents|performance events'");
}

struct error *refusal_cause_for_event(const struct planned_event *event, int errno_value) {
    switch (errno_value) {
    case EMFILE:
        return refusal_of_open_files(0);
    case EACCES:
    case EPERM:
        return event->attr.exclude_kernel ? security_module_refusal(errno_value)
                                          : refusal_of_kernel_samples();
    case EBUSY:
        return refusal_of_counters(errno_value);
    default:
        return error_hint(error_errno(errno_value, "the kernel refuses it"), "scorch doctor");
    }
}

struct error *refusal_of_event(const struct planned_event *event, int errno_value) {
    return error_wrap(refusal_cause_for_event(event, errno_value), "cannot open event %s",
                      event->name);
}

struct error *refusal_of_rings(void) {
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    return error_hint(error_new("no locked memory is left for the kernel's sample buffers: "
                                "`ulimit -l` is %s, and this user's other profilers count too",
                                text_byte_size(locked.rlim_cur).text),
                      ADVICE_FOR_LOCKED_MEMORY);
}
