/* Usage: kernel_allows WHAT
 * Asks the kernel, with no code of Scorch's, whether this user may do something.
 * Exits with 0 for yes and 1 for no. Every event stays disabled, so nothing is sampled. */
#define _GNU_SOURCE
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool opens(uint32_t type, uint64_t config, int pid, bool with_kernel) {
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = type,
        .config = config,
        .sample_period = 1000000,
        .disabled = 1,
        .exclude_kernel = !with_kernel,
    };
    return syscall(SYS_perf_event_open, &attr, pid, pid < 0 ? 0 : -1, -1, 0) >= 0;
}

static bool opens_timer(int pid, bool with_kernel) {
    return opens(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, pid, with_kernel);
}

static bool loads_bpf(enum bpf_prog_type type) {
    static const struct bpf_insn return_0[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                               {.code = BPF_JMP | BPF_EXIT}};
    static union bpf_attr attr;
    attr.prog_type = type;
    attr.insn_cnt = 2;
    attr.insns = (uintptr_t)return_0;
    attr.license = (uintptr_t) "";
    return syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr) >= 0;
}

static bool supervises_system_calls(void) {
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                   &(struct sock_fprog){1, &allow}) >= 0;
}

int main(int argc, char **argv) {
    const char *what = argc == 2 ? argv[1] : "";
    if (strcmp(what, "sample") == 0)
        return !opens_timer(0, false);
    if (strcmp(what, "sample the kernel") == 0)
        return !opens_timer(0, true);
    if (strcmp(what, "sample a CPU") == 0)
        return !opens_timer(-1, false);
    if (strcmp(what, "sample cycles") == 0)
        return !opens(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0, false);
    if (strcmp(what, "filter samples with BPF") == 0)
        return !(opens_timer(-1, false) && loads_bpf(BPF_PROG_TYPE_PERF_EVENT) &&
                 loads_bpf(BPF_PROG_TYPE_RAW_TRACEPOINT));
    if (strcmp(what, "use ptrace") == 0)
        return ptrace(PTRACE_TRACEME, 0, 0, 0) != 0;
    if (strcmp(what, "supervise system calls") == 0)
        return !supervises_system_calls();
    return 2;
}
