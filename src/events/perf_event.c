#include "events/perf_event.h"

#include "base/file.h"
#include "machine/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, which older headers lack */

static int open_in_group(const struct perf_event_attr *attr, struct perf_scope scope, int leader) {
    struct perf_event_attr sized = *attr;
    sized.size = sizeof sized;
    unsigned long flags = scope.is_cgroup ? PERF_FLAG_PID_CGROUP : 0;
    int fd = (int)syscall(SYS_perf_event_open, &sized, scope.pid, scope.cpu, leader, flags);
    if (fd < 0 && errno == EOPNOTSUPP && !sized.exclude_guest && !sized.exclude_host) {
        /* The driver for Apple's processors refuses to count in guests, even if there are none. */
        sized.exclude_guest = 1;
        fd = (int)syscall(SYS_perf_event_open, &sized, scope.pid, scope.cpu, leader, flags);
        if (fd < 0)
            errno = EOPNOTSUPP;
    }
    /* The flag for this came only in Linux 3.14. */
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

int perf_event_open(const struct perf_event_attr *attr, struct perf_scope scope) {
    return open_in_group(attr, scope, -1);
}

int perf_event_open_led(const struct perf_event_attr *attr, struct perf_scope scope,
                        uint64_t leader_config, int *leader_fd) {
    *leader_fd = -1;
    if (!leader_config)
        return perf_event_open(attr, scope);
    /* A group shares its clock and its inheritance, and runs only while its leader does. */
    struct perf_event_attr leader = *attr;
    leader.config = leader_config;
    leader.config1 = leader.config2 = leader.sample_period = 0;
    leader.freq = leader.disabled = leader.enable_on_exec = 0;
    leader.precise_ip = 0;
    *leader_fd = perf_event_open(&leader, scope);
    int fd = *leader_fd < 0 ? -1 : open_in_group(attr, scope, *leader_fd);
    if (fd < 0)
        file_close(leader_fd);
    return fd;
}

int perf_event_try(const struct perf_event_attr *attr) {
    AUTO_CLOSE int fd = perf_event_open(attr, (struct perf_scope){0, -1});
    return fd < 0 ? errno : 0;
}

struct perf_event_attr perf_event_timer(void) {
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

bool perf_event_is_intercepted(void) {
    /* The kernel checks the flags before any permission. */
    return syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL) < 0 && errno != EINVAL;
}

static const struct perf_feature_info feature_infos[FEATURE_COUNT] = {
    [FEATURE_BUILD_ID] = {"build IDs in mapping records", "5.12"},
    [FEATURE_LOST_COUNT] = {"exact counts of lost samples", "6.0"},
    [FEATURE_CLOCK] =
        {"the monotonic clock for samples", "4.1",
         "times count from the first sample, and JIT code that moved may be misnamed"},
    [FEATURE_EXEC_FLAG] = {"telling an exec from a rename", "3.16",
                           "a process keeps its first name after an exec"},
    [FEATURE_INODES] = {"inodes in mapping records", "3.16",
                        "a file that is replaced just as it is mapped may go unnoticed"},
    [FEATURE_USER_STACKS] = {"copies of user stacks", "3.7 (ARMv7: 3.13, AArch64: 3.16)",
                             "samples have no callers"},
    [FEATURE_KERNEL_CODE] = {"reports of BPF programs as they come and go", "5.1"},
};

const struct perf_feature_info *perf_feature_info(enum perf_feature feature) {
    return &feature_infos[feature];
}

void perf_feature_use(const struct perf_features *features, enum perf_feature feature,
                      struct perf_event_attr *attr) {
    if (!features->has[feature])
        return;
    switch (feature) {
    case FEATURE_BUILD_ID:
        attr->build_id = 1;
        break;
    case FEATURE_LOST_COUNT:
        attr->read_format |= FORMAT_LOST;
        break;
    case FEATURE_CLOCK:
        attr->use_clockid = 1;
        attr->clockid = CLOCK_MONOTONIC;
        break;
    case FEATURE_EXEC_FLAG:
        attr->comm_exec = 1;
        break;
    case FEATURE_KERNEL_CODE:
        attr->ksymbol = 1;
        break;
    case FEATURE_INODES:
        attr->mmap2 = 1;
        break;
    default:
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user = system_kernel_arch()->perf_registers;
        break;
    }
}

static bool kernel_accepts(const struct perf_features *features) {
    struct perf_event_attr attr = perf_event_timer();
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++)
        perf_feature_use(features, feature, &attr);
    return perf_event_try(&attr) == 0;
}

struct perf_features perf_features_probe(void) {
    struct perf_features features;
    memset(features.has, true, sizeof features.has);
    if (kernel_accepts(&features))
        return features;
    for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
        struct perf_features alone = {0};
        alone.has[feature] = true;
        features.has[feature] = kernel_accepts(&alone);
    }
    return features;
}

struct perf_count perf_event_read(int fd) {
    struct perf_count count = {0};
    return read(fd, &count, sizeof count) > 0 ? count : (struct perf_count){0};
}
