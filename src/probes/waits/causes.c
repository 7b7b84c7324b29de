#include "probes/waits/causes.h"

#include "base/text.h"

#include <sys/syscall.h>

/* A poll whose first argument is 0 if it has no descriptors, which makes it a sleep. */
#define CAUSE_SELECT CAUSE_COUNT

#define CALL(name, cause)                                                                          \
    { #name, SYS_##name, CAUSE_##cause }

static const struct {
    const char *name;
    long number;
    enum wait_cause cause;
} calls[] = {
/* clang-format off */
#ifdef SYS_futex
    CALL(futex, FUTEX),
#endif
#ifdef SYS_futex_time64
    CALL(futex_time64, FUTEX),
#endif
#ifdef SYS_futex_waitv
    CALL(futex_waitv, FUTEX),
#endif
    CALL(flock, KERNEL_LOCK),
#ifdef SYS_fcntl
    CALL(fcntl, KERNEL_LOCK),
#endif
#ifdef SYS_fcntl64
    CALL(fcntl64, KERNEL_LOCK),
#endif
#ifdef SYS_semop
    CALL(semop, KERNEL_LOCK),
#endif
#ifdef SYS_semtimedop
    CALL(semtimedop, KERNEL_LOCK),
#endif
    CALL(read, IO),
    CALL(readv, IO),
    CALL(pread64, IO),
    CALL(preadv, IO),
    CALL(preadv2, IO),
    CALL(write, IO),
    CALL(writev, IO),
    CALL(pwrite64, IO),
    CALL(pwritev, IO),
    CALL(pwritev2, IO),
    CALL(recvfrom, IO),
    CALL(recvmsg, IO),
    CALL(recvmmsg, IO),
#ifdef SYS_recv
    CALL(recv, IO),
#endif
    CALL(sendto, IO),
    CALL(sendmsg, IO),
    CALL(sendmmsg, IO),
#ifdef SYS_send
    CALL(send, IO),
#endif
    CALL(connect, IO),
    CALL(sendfile, IO),
    CALL(splice, IO),
    CALL(copy_file_range, IO),
    CALL(fsync, IO),
    CALL(fdatasync, IO),
    CALL(sync, IO),
    CALL(syncfs, IO),
    CALL(msync, IO),
#ifdef SYS_sync_file_range
    CALL(sync_file_range, IO),
#endif
#ifdef SYS_open
    CALL(open, IO),
#endif
    CALL(openat, IO),
    CALL(close, IO),
    CALL(fallocate, IO),
    CALL(getdents64, IO),
    CALL(statx, IO),
    CALL(unlinkat, IO),
    CALL(io_getevents, IO),
#ifdef SYS_io_uring_enter
    CALL(io_uring_enter, IO),
#endif
#ifdef SYS_nanosleep
    CALL(nanosleep, SLEEP),
#endif
#ifdef SYS_clock_nanosleep
    CALL(clock_nanosleep, SLEEP),
#endif
#ifdef SYS_clock_nanosleep_time32
    CALL(clock_nanosleep_time32, SLEEP),
#endif
#ifdef SYS_clock_nanosleep_time64
    CALL(clock_nanosleep_time64, SLEEP),
#endif
#ifdef SYS_poll
    CALL(poll, SELECT),
#endif
    CALL(ppoll, SELECT),
#ifdef SYS_select
    CALL(select, SELECT),
#endif
    CALL(pselect6, SELECT),
#ifdef SYS_epoll_wait
    CALL(epoll_wait, POLL),
#endif
    CALL(epoll_pwait, POLL),
#ifdef SYS_epoll_pwait2
    CALL(epoll_pwait2, POLL),
#endif
#ifdef SYS_accept
    CALL(accept, POLL),
#endif
    CALL(accept4, POLL),
    CALL(wait4, CHILD),
    CALL(waitid, CHILD),
#ifdef SYS_vfork
    CALL(vfork, CHILD),
#endif
#ifdef SYS_pause
    CALL(pause, SIGNAL),
#endif
    CALL(rt_sigsuspend, SIGNAL),
    CALL(rt_sigtimedwait, SIGNAL),
    /* clang-format on */
};

/* An entry point that ends in a jump leaves no frame, and a page fault has none. */
static const struct {
    const char *name;
    enum wait_cause cause;
} inner_functions[] = {
    {"do_futex", CAUSE_FUTEX},
    {"futex_wait", CAUSE_FUTEX},
    {"ksys_read", CAUSE_IO},
    {"ksys_write", CAUSE_IO},
    {"vfs_read", CAUSE_IO},
    {"vfs_write", CAUSE_IO},
    {"sock_recvmsg", CAUSE_IO},
    {"io_schedule", CAUSE_IO},
    {"io_schedule_timeout", CAUSE_IO},
    {"do_nanosleep", CAUSE_SLEEP},
    {"do_epoll_wait", CAUSE_POLL},
    {"do_sys_poll", CAUSE_SELECT},
    {"core_sys_select", CAUSE_SELECT},
    {"do_accept", CAUSE_POLL},
    {"do_wait", CAUSE_CHILD},
    {"do_semtimedop", CAUSE_KERNEL_LOCK},
    {"sigsuspend", CAUSE_SIGNAL},
};

static const char *const entry_prefixes[] = {"__x64_sys_", "__ia32_sys_", "__arm64_sys_",
                                             "__se_sys_",  "__do_sys_",   "sys_"};

static enum wait_cause settle(enum wait_cause cause, bool has_zero_argument) {
    return cause != CAUSE_SELECT ? cause : has_zero_argument ? CAUSE_SLEEP : CAUSE_POLL;
}

enum wait_cause wait_cause_of_call(long number, bool has_zero_argument) {
    for (size_t i = 0; i < ARRAY_LEN(calls); i++)
        if (calls[i].number == number)
            return settle(calls[i].cause, has_zero_argument);
    return CAUSE_OTHER;
}

static enum wait_cause cause_of_function(const char *name) {
    for (size_t i = 0; i < ARRAY_LEN(inner_functions); i++)
        if (*name == *inner_functions[i].name && strcmp(name, inner_functions[i].name) == 0)
            return inner_functions[i].cause;
    if (!strstr(name, "sys_"))
        return CAUSE_OTHER;
    for (size_t i = 0; i < ARRAY_LEN(entry_prefixes); i++)
        for (size_t j = 0; text_starts_with(name, entry_prefixes[i]) && j < ARRAY_LEN(calls); j++)
            if (strcmp(name + strlen(entry_prefixes[i]), calls[j].name) == 0)
                return calls[j].cause;
    return CAUSE_OTHER;
}

void wait_causes_learn(cause_range_vec *ranges, const struct kallsyms *table) {
    vec_for_each (entry, &table->entries) {
        struct kernel_symbol symbol = kallsyms_symbol(table, entry);
        enum wait_cause cause = cause_of_function(symbol.name);
        if (cause != CAUSE_OTHER)
            vec_push(ranges, (struct cause_range){symbol.address, symbol.size, cause});
    }
}

enum wait_cause wait_cause_of_chain(const cause_range_vec *ranges, struct span callchain,
                                    bool has_zero_argument) {
    enum wait_cause cause = CAUSE_OTHER;
    for (struct cursor chain = cursor_of(callchain); chain.left;) {
        uint64_t address = cursor_u64(&chain) - 1;
        size_t after = vec_upper_bound(ranges, start, address);
        if (after && address - ranges->items[after - 1].start < ranges->items[after - 1].size)
            cause = ranges->items[after - 1].cause;
    }
    return settle(cause, has_zero_argument);
}
