/* Each ability that is missing is given the least change that brings it. */
#include "doctor/checks.h"
#include "doctor/self_test.h"
#include "events/check.h"
#include "events/perf_event.h"
#include "events/refusal.h"
#include "machine/system.h"
#include "probes/accesses/plan.h"
#include "probes/waits/probe.h"
#include "track/kernel/kallsyms.h"

#include <errno.h>
#include <linux/capability.h>
#include <unistd.h>

enum paranoid_level {
    LEVEL_FOR_SYSTEM = 0,
    LEVEL_FOR_KERNEL = 1,
    LEVEL_FOR_OWN_CODE = 2,
};

static bool is_privileged(void) {
    return system_has_capability(CAP_PERFMON) || system_has_capability(CAP_SYS_ADMIN);
}

static void add_refusal(check_vec *checks, const char *name, struct error *refusal) {
    check_add(checks, name, refusal->hint ? refusal->hint : "", "%s", refusal->message);
    error_free(refusal);
}

/* False if the level is low enough, or does not bind this user. */
static bool add_if_too_paranoid(check_vec *checks, const char *name, const char *ability,
                                enum paranoid_level needed) {
    int level = system_paranoid_level();
    if (level <= (int)needed || is_privileged() || perf_event_is_intercepted())
        return false;
    check_add(checks, name, "", "%s needs root, or kernel.perf_event_paranoid at %d; it is %d",
              ability, needed, level);
    check_set_cure(checks, (struct sysctl){SYSCTL_PARANOID, needed});
    return true;
}

/* Likewise, but also if something else forbids all profiling. */
static bool add_if_blocked(check_vec *checks, const char *name, const char *ability,
                           enum paranoid_level needed) {
    if (add_if_too_paranoid(checks, name, ability, needed))
        return true;
    if (!checks->items[0].ok)
        check_add(checks, name, checks->items[0].fix, "%s needs profiling to work first", ability);
    return !checks->items[0].ok;
}

static void check_hotspots(check_vec *checks) {
    struct error *refusal = refusal_of_profiling();
    if (!refusal)
        check_add(checks, "hotspots", NULL,
                  "this user's programs can be recorded, launched or running");
    else if (add_if_too_paranoid(checks, "hotspots", "any profiling", LEVEL_FOR_OWN_CODE))
        error_free(refusal);
    else
        add_refusal(checks, "hotspots", refusal);
}

static void check_kernel_stacks(check_vec *checks) {
    if (add_if_blocked(checks, "kernel-stacks", "sampling in the kernel", LEVEL_FOR_KERNEL))
        return;
    struct perf_event_attr attr = perf_event_timer();
    attr.exclude_kernel = 0;
    if (perf_event_try(&attr))
        add_refusal(checks, "kernel-stacks", refusal_of_kernel_samples());
    else
        check_add(checks, "kernel-stacks", NULL, "time in system calls and faults is sampled too");
}

static void check_kernel_names(check_vec *checks) {
    long long restriction = sysctl_read(SYSCTL_POINTERS, 0);
    long long allowed = system_has_capability(CAP_SYSLOG) ? 1 : 0;
    if (kallsyms_are_visible()) {
        check_add(checks, "kernel-names", NULL, "/proc/kallsyms shows the kernel's functions");
    } else if (restriction > allowed) {
        check_add(checks, "kernel-names", "",
                  "kernel.kptr_restrict is %lld, which hides the kernel's addresses", restriction);
        check_set_cure(checks, (struct sysctl){SYSCTL_POINTERS, allowed});
    } else if (!allowed && system_paranoid_level() > LEVEL_FOR_KERNEL) {
        check_add(checks, "kernel-names", "",
                  "kernel.perf_event_paranoid above 1 hides the kernel's addresses");
        check_set_cure(checks, (struct sysctl){SYSCTL_PARANOID, LEVEL_FOR_KERNEL});
    } else {
        check_add(checks, "kernel-names", "boot a kernel that was built with CONFIG_KALLSYMS=y",
                  "/proc/kallsyms is missing or empty");
    }
}

static void check_system(check_vec *checks) {
    if (!add_if_blocked(checks, "whole-system", "recording all processes or a cgroup",
                        LEVEL_FOR_SYSTEM))
        check_add(checks, "whole-system", NULL, "-a, -C and --cgroup work%s",
                  system_has_capability(CAP_SYS_PTRACE)
                      ? ""
                      : ", but only root sees the code of other users' running processes");
}

static void check_counters(check_vec *checks) {
    if (add_if_blocked(checks, "counters", "finding out", LEVEL_FOR_OWN_CODE))
        return;
    struct error *refusal = events_probe_cycles();
    if (refusal)
        add_refusal(checks, "counters",
                    error_wrap(refusal, "the timer works, but -e cycles and -A uarch cannot run"));
    else
        check_add(checks, "counters", NULL, "cycles count: -e, -A uarch and -a can use the PMU");
}

static void check_memory(check_vec *checks) {
    if (add_if_blocked(checks, "memory", "-A memory", LEVEL_FOR_OWN_CODE))
        return;
    AUTO(arena_free) struct arena arena = {0};
    AUTO_VEC planned_event_vec events = {0};
    struct event_catalog catalog = event_catalog_of(SYSFS, NULL, &arena);
    struct error *refusal = memory_working_events(&catalog, &events);
    refusal = refusal ? refusal : self_test_memory(&catalog, &events);
    if (!refusal)
        check_add(checks, "memory", NULL, "-A memory has the processor sample loads and stores");
    else if (system_kernel_arch()->id == ARCH_X86_64)
        check_add(checks, "memory", NULL,
                  "-A memory estimates addresses, though not over --ssh: %s", refusal->message);
    else
        check_add(checks, "memory", "record on an x86-64 machine",
                  "-A memory works only on x86-64");
    error_free(refusal);
}

static void check_tracepoints(check_vec *checks) {
    const char *name = "tracepoints";
    if (add_if_blocked(checks, name, "sampling a tracepoint", LEVEL_FOR_KERNEL))
        return;
    if (access("/sys/kernel/debug/tracing/events", X_OK) == 0 ||
        access("/sys/kernel/tracing/events", X_OK) == 0)
        check_add(checks, name, NULL, "-e takes tracepoints, such as sched:sched_switch");
    else if (errno == EACCES)
        check_add(checks, name,
                  "sudo mount -o remount,mode=750,gid=$(id -g) /sys/kernel/tracing  # for this "
                  "boot; for good, give tracefs these options in /etc/fstab",
                  "this user may not read their numbers in /sys/kernel/tracing");
    else
        check_add(checks, name, "sudo mount -t tracefs tracefs /sys/kernel/tracing",
                  "tracefs, which has their numbers, is not mounted");
}

static void check_waits(check_vec *checks) {
    if (add_if_blocked(checks, "waits", "-A waits", LEVEL_FOR_OWN_CODE))
        return;
    struct error *refusal = waits_check_kernel();
    long long scope = sysctl_read("yama/ptrace_scope", 0);
    if (system_has_capability(CAP_SYS_PTRACE) && scope <= 2)
        scope = 0;
    if (refusal)
        add_refusal(checks, "waits", refusal);
    else if (sampler_can_have_switch_stacks())
        check_add(checks, "waits", NULL, "-A waits gets the stack at each switch");
    else
        check_add(checks, "waits", NULL, "-A waits measures all waits, and %s",
                  scope > 1 ? "kernel.yama.ptrace_scope hides their stacks"
                  : scope   ? "polls their stacks, which kernel.yama.ptrace_scope hides with -p"
                            : "polls their stacks; root gets them at each switch");
}

void checks_of_abilities(check_vec *checks) {
    check_hotspots(checks);
    check_kernel_stacks(checks);
    check_kernel_names(checks);
    check_waits(checks);
    check_system(checks);
    check_counters(checks);
    check_memory(checks);
    check_tracepoints(checks);
}
