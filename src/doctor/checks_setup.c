#include "base/file.h"
#include "base/text.h"
#include "collect/sampler/ring_layout.h"
#include "doctor/checks.h"
#include "events/check.h"
#include "events/perf_event.h"
#include "events/refusal.h"
#include "machine/system.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    USUAL_RATE = 999,
    USEFUL_RATE = 10000,
    USEFUL_THREADS = 64,
    GROUP_LIMIT = 1024,
};

static void check_capabilities(check_vec *checks) {
    static const struct {
        unsigned number;
        const char *name;
    } useful[] = {
        {CAP_PERFMON, "CAP_PERFMON"},       {CAP_SYS_ADMIN, "CAP_SYS_ADMIN"},
        {CAP_SYS_PTRACE, "CAP_SYS_PTRACE"}, {CAP_SYSLOG, "CAP_SYSLOG"},
        {CAP_IPC_LOCK, "CAP_IPC_LOCK"},
    };
    AUTO(buffer_free) struct buffer held = {0};
    for (size_t i = 0; i < ARRAY_LEN(useful); i++)
        if (system_has_capability(useful[i].number))
            buffer_printf(&held, "%s%s", held.len ? ", " : "", useful[i].name);
    if (!held.len)
        buffer_add_text(&held, geteuid() ? "none" : "none that count, although this user is root");
    check_add(checks, "capabilities", NULL, "%s", buffer_string(&held));
}

/* It fails if it is what stands in the way of the most basic ability. */
static void check_paranoid_level(check_vec *checks) {
    if (system_paranoid_level() == PARANOID_UNKNOWN)
        return;
    struct sysctl cure = checks->len ? checks->items[0].cure : (struct sysctl){0};
    check_add(checks, "paranoid-level", cure.name ? "" : NULL, "kernel.perf_event_paranoid is %d",
              system_paranoid_level());
    if (cure.name)
        check_set_cure(checks, cure);
}

static void check_seccomp(check_vec *checks) {
    struct error *refusal = perf_event_is_intercepted() ? refusal_of_profiling() : NULL;
    if (refusal)
        check_add(checks, "seccomp", refusal->hint ? refusal->hint : "", "%s", refusal->message);
    else
        check_add(checks, "seccomp", NULL, "no filter blocks perf_event_open");
    error_free(refusal);
}

static void check_kernel_features(check_vec *checks) {
    struct perf_event_attr timer = perf_event_timer();
    if (perf_event_try(&timer))
        return;
    struct perf_features features = perf_features_probe();
    AUTO(buffer_free) struct buffer missing = {0};
    bool matters = false;
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        const struct perf_feature_info *info = perf_feature_info(feature);
        if (features.has[feature])
            continue;
        buffer_printf(&missing, "%s%s (Linux %s)", missing.len ? "; " : "the kernel lacks ",
                      info->name, info->since);
        matters |= info->loss != NULL;
    }
    check_add(checks, "kernel-features",
              matters ? "a newer kernel; Scorch works without them" : NULL, "%s",
              missing.len ? buffer_string(&missing) : "the kernel has all that Scorch uses");
}

static void check_locked_memory(check_vec *checks, size_t cpus) {
    struct ring_layout layout = ring_layout_choose(&(struct ring_needs){
        cpus, (size_t)sysconf(_SC_PAGESIZE), USUAL_RATE, system_ring_allowance(cpus)});
    const char *fix = ADVICE_FOR_LOCKED_MEMORY
        "\necho \"$USER - memlock unlimited\" | sudo tee /etc/security/limits.d/60-memlock.conf  # "
        "from the next login";
    if (!layout.sample_ring)
        check_add(checks, "locked-memory", fix, "too little for any sample buffer");
    else
        check_add(checks, "locked-memory", layout.is_cramped ? fix : NULL,
                  "%s of buffer for each CPU, and stacks of up to %u KB%s",
                  text_byte_size(layout.sample_ring).text, (layout.stack_copy + 512) / 1024,
                  layout.is_cramped ? "; a busy machine may lose samples" : "");
}

static void check_open_files(check_vec *checks, size_t cpus) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t threads = limit.rlim_cur / (2 * cpus);
    struct error *refusal = refusal_of_open_files(2 * cpus * USEFUL_THREADS);
    check_add(checks, "open-files", threads < USEFUL_THREADS ? refusal->hint : NULL,
              "enough to attach to about %s threads", text_count(threads).text);
    error_free(refusal);
}

static void check_sample_rate(check_vec *checks) {
    uint64_t limit = system_sample_rate_limit();
    bool is_low = limit < USEFUL_RATE;
    check_add(checks, "sample-rate", is_low ? "" : NULL, "up to %s Hz%s", text_count(limit).text,
              is_low ? "; the kernel lowers this limit by itself when sampling is slow" : "");
    if (is_low)
        check_set_cure(checks, (struct sysctl){SYSCTL_SAMPLE_RATE, USEFUL_RATE});
}

static void check_watchdog(check_vec *checks) {
    struct error *no_counters = events_probe_cycles();
    bool holds_one = !no_counters && sysctl_read(SYSCTL_WATCHDOG, 0) != 0;
    error_free(no_counters);
    check_add(checks, "nmi-watchdog", holds_one ? "" : NULL,
              holds_one ? "it holds a hardware counter, so several events share the others sooner"
                        : "it holds no counter that Scorch could use");
    if (holds_one)
        check_set_cure(checks, (struct sysctl){SYSCTL_WATCHDOG, 0});
}

/* Yama guards a process's memory, but not its perf events or its list of mappings. */
static void check_ptrace_scope(check_vec *checks) {
    long long scope = sysctl_read("yama/ptrace_scope", 0);
    bool binds = scope > 2 || (scope > 0 && !system_has_capability(CAP_SYS_PTRACE));
    check_add(checks, "ptrace-scope", NULL, "%lld, which does not stop -p%s", scope,
              binds ? "; but it hides the vDSO of an attached 32-bit program, and from -A waits "
                      "the stacks that it has to poll"
                    : "");
}

static bool is_current_group(gid_t group) {
    gid_t current[GROUP_LIMIT];
    int count = getgroups(GROUP_LIMIT, current);
    for (int i = 0; i < count; i++)
        if (current[i] == group)
            return true;
    return count < 0 || group == getgid();
}

static void check_groups(check_vec *checks) {
    const struct passwd *user = getuid() ? getpwuid(getuid()) : NULL;
    gid_t listed[GROUP_LIMIT];
    int count = GROUP_LIMIT;
    if (!user || getgrouplist(user->pw_name, getgid(), listed, &count) < 0)
        count = 0;
    for (int i = 0; i < count; i++) {
        const struct group *group = is_current_group(listed[i]) ? NULL : getgrgid(listed[i]);
        if (!group)
            continue;
        AUTO_FREE char *fix = string_format("newgrp %s  # or log in again", group->gr_name);
        check_add(checks, "groups", fix, "this user joined group %s after logging in",
                  group->gr_name);
        return;
    }
    check_add(checks, "groups", NULL, "this login has all of the user's groups");
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static void check_installs(check_vec *checks) {
    struct stat own, other;
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    const char *search = getenv("PATH");
    AUTO_FREE char *folders = self && search && stat(self, &own) == 0 ? string_copy(search) : NULL;
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = string_format("%s/%s", *folder ? folder : ".", path_base(self));
        if (stat(path, &other) != 0 || !S_ISREG(other.st_mode) || access(path, X_OK) != 0 ||
            is_same_file(&own, &other))
            continue;
        AUTO(buffer_free) struct buffer fix = {0};
        buffer_add_text(&fix, "rm ");
        text_add_shell_word(&fix, other.st_mtime <= own.st_mtime ? path : self);
        buffer_add_text(&fix, "  # the file with the older date; compare their --version first");
        check_add(checks, "installs", buffer_string(&fix), "this is %s, but the PATH also has %s",
                  self, path);
        return;
    }
    check_add(checks, "installs", NULL, "the PATH has no other Scorch");
}

void checks_of_setup(check_vec *checks) {
    system_raise_limits();
    AUTO_VEC u32_vec cpus = {0};
    system_online_cpus(&cpus);
    check_capabilities(checks);
    check_paranoid_level(checks);
    check_seccomp(checks);
    check_kernel_features(checks);
    check_locked_memory(checks, cpus.len);
    check_open_files(checks, cpus.len);
    check_sample_rate(checks);
    check_watchdog(checks);
    check_ptrace_scope(checks);
    check_groups(checks);
    check_installs(checks);
}
