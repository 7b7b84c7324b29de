/* Runs a command with perf_event_open refusing what an older kernel did not know, in the way that
 * it did. Works for static programs too. Usage: old_kernel MAJOR MINOR COMMAND...
 * With NO_USER_REGISTERS set, it cannot sample registers either, like an ARM kernel of that age.
 * Exits with 2 if this kernel cannot do that. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROWS(table) (sizeof(table) / sizeof *(table))

/* What each version added. The counts are of bits, from the lowest. */
static const struct known {
    int version;
    size_t size;
    int flags, sample_types, read_formats, open_flags;
} history[] = {
    {310, 96, 23, 16, 4, 3},  {314, 96, 23, 18, 4, 4},  {316, 96, 25, 18, 4, 4},
    {401, 112, 26, 19, 4, 4}, {501, 112, 31, 20, 4, 4}, {512, 120, 35, 25, 4, 4},
    {600, 128, 38, 25, 5, 4},
};

static int refusal(const struct known *known, const struct seccomp_notif *call) {
    union {
        struct perf_event_attr attr;
        unsigned char bytes[512];
    } given = {0};
    if (call->data.args[4] >> known->open_flags)
        return EINVAL;
    struct iovec here = {&given, sizeof given.attr}, there = here;
    there.iov_base = (void *)(uintptr_t)call->data.args[0];
    if (process_vm_readv(call->pid, &here, 1, &there, 1, 0) < 0)
        return EFAULT;
    for (size_t at = known->size; at < given.attr.size && at < sizeof given; at++)
        if (given.bytes[at])
            return E2BIG;
    if (getenv("NO_USER_REGISTERS") && given.attr.sample_type & PERF_SAMPLE_REGS_USER)
        return ENOSYS;
    uint64_t flags;
    memcpy(&flags, &given.attr.read_format + 1, sizeof flags);
    int is_unknown = flags >> known->flags || given.attr.sample_type >> known->sample_types ||
                     given.attr.read_format >> known->read_formats;
    return is_unknown ? EINVAL : 0;
}

static void answer(int listener, const struct known *known) {
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return;
    int cause = refusal(known, &call);
    struct seccomp_notif_resp reply = {call.id, 0, -cause,
                                       cause ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

int main(int argc, char **argv) {
    int version = atoi(argv[1]) * 100 + atoi(argv[2]);
    const struct known *known = history;
    while (known + 1 < history + ROWS(history) && known[1].version <= version)
        known++;
    /* Up to 3.13, system calls ended with this one. */
    unsigned last_call = version < 314 ? SYS_finit_module : ~0U;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, last_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                           &(struct sock_fprog){ROWS(filter), filter});
    if (listener < 0)
        return 2;
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[3], argv + 3);
        _exit(127);
    }
    int status;
    while (waitpid(child, &status, WNOHANG) == 0)
        if (poll(&(struct pollfd){listener, POLLIN}, 1, 20) > 0)
            answer(listener, known);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
