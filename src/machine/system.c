#include "machine/system.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

bool cpu_list_parse(const char *text, u32_vec *cpus) {
    AUTO_FREE char *list = string_copy(text);
    for (char *rest = list, *range; (range = strsep(&rest, ","));) {
        uint64_t first, last;
        if (!text_parse_number(strsep(&range, "-"), 0, CPU_LIMIT - 1, &first))
            return false;
        last = first;
        if (range && !text_parse_number(range, first, CPU_LIMIT - 1, &last))
            return false;
        for (; first <= last && cpus->len < CPU_LIMIT; first++)
            vec_push(cpus, (uint32_t)first);
    }
    return true;
}

void system_online_cpus(u32_vec *cpus) {
    AUTO_FREE char *list = file_read_text("/sys/devices/system/cpu/online");
    if (list && cpu_list_parse(list, cpus))
        return;
    cpus->len = 0;
    for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++)
        vec_push(cpus, (uint32_t)cpu);
}

int system_paranoid_level(void) {
    return (int)file_read_number("/proc/sys/kernel/perf_event_paranoid", PARANOID_UNKNOWN);
}

uint64_t system_sample_rate_limit(void) {
    return (uint64_t)file_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 100000);
}

static bool is_in_first_user_namespace(void) {
    AUTO_FREE char *map = file_read_text("/proc/self/uid_map");
    return !map || strstr(map, "4294967295");
}

bool system_has_capability(unsigned capability) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[capability / 32].effective >> capability % 32 & 1 && is_in_first_user_namespace();
}

bool system_is_container(void) {
    return access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
           getenv("container") || getenv("KUBERNETES_SERVICE_HOST");
}

/* The value on the first line of /proc/cpuinfo with that label, or NULL. Only the first processor
 * is read, since the whole file is slow on a large machine. */
static char *cpu_info(const char *label) {
    char text[4096] = "\n";
    AUTO_CLOSE int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text + 1, sizeof text - 2) <= 0)
        return NULL;
    AUTO_FREE char *wanted = string_format("\n%s\t", label);
    const char *line = strstr(text, wanted);
    const char *value = line ? strstr(line, ": ") : NULL;
    return value ? string_copy_n(value + 2, strcspn(value + 2, "\n")) : NULL;
}

uint64_t system_cpu_mhz(void) {
    long long khz = file_read_number("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq", 0);
    AUTO_FREE char *mhz = khz > 0 ? NULL : cpu_info("cpu MHz");
    return khz > 0 ? (uint64_t)khz / 1000 : mhz ? strtoull(mhz, NULL, 10) : 0;
}

bool system_is_virtual_machine(void) {
    AUTO_FREE char *flags = cpu_info("flags");
    return (flags && strstr(flags, " hypervisor")) || access("/sys/hypervisor/type", F_OK) == 0;
}

uint64_t system_ring_allowance(size_t online_cpus) {
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    if (locked.rlim_cur == RLIM_INFINITY || system_paranoid_level() == -1 ||
        system_has_capability(CAP_IPC_LOCK))
        return UINT64_MAX;
    uint64_t per_cpu = (uint64_t)file_read_number("/proc/sys/kernel/perf_event_mlock_kb", 516);
    return per_cpu * 1024 * online_cpus + locked.rlim_cur;
}

void system_raise_limits(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

void system_ask_for_slice(uint64_t ns) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attr = {0};
    if (syscall(SYS_sched_getattr, 0, &attr, sizeof attr, 0) != 0 || attr.policy != 0)
        return;
    attr.runtime = ns;
    syscall(SYS_sched_setattr, 0, &attr, 0);
}

const struct arch *system_kernel_arch(void) {
    struct utsname names = {0};
    uname(&names);
    /* "armv8l" is a 64-bit kernel that was asked to pass for a 32-bit one. */
    const struct arch *arch =
        arch_by_name(strcmp(names.machine, "armv8l") == 0 ? "aarch64" : names.machine);
    /* A program cannot be wider than its kernel, whatever `setarch` has uname say. */
    return arch && arch->word_size >= arch_native()->word_size ? arch : arch_native();
}

uint64_t system_time_namespace_offset(void) {
    AUTO_FREE char *text = file_read_text("/proc/self/timens_offsets");
    char *at = text ? strchr(text, ' ') : NULL;
    if (!at)
        return 0;
    uint64_t seconds = (uint64_t)strtoll(at, &at, 10);
    return seconds * SECOND + strtoull(at, NULL, 10);
}

/* SVE's width is what a new process gets, which may be less than the processor has. */
static uint64_t widest_vector_bits(void) {
    enum arch_id arch = system_kernel_arch()->id;
    if (arch == ARCH_AARCH64)
        return 8 * (uint64_t)file_read_number("/proc/sys/abi/sve_default_vector_length", 16);
    AUTO_FREE char *flags = arch == ARCH_X86_64 ? cpu_info("flags") : NULL;
    return !flags ? 0 : strstr(flags, " avx512f") ? 512 : strstr(flags, " avx ") ? 256 : 128;
}

void system_describe(struct run_info *run, struct arena *arena) {
    struct utsname names = {0};
    uname(&names);
    AUTO_FREE char *model = cpu_info("model name");
    AUTO_VEC u32_vec cpus = {0};
    system_online_cpus(&cpus);
    *run = (struct run_info){
        .recorder = "scorch " SCORCH_VERSION,
        .arch = system_kernel_arch()->name,
        .host = arena_string(arena, names.nodename),
        .kernel = arena_string(arena, names.release),
        .cpu_model = arena_string(arena, model ? model : ""),
        .cpus = cpus.len,
        .vector_bits = widest_vector_bits(),
        .started_unix_ns = clock_read(CLOCK_REALTIME),
    };
}
