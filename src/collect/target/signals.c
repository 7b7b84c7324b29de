#include "collect/target/signals.h"

#include "base/file.h"
#include "track/process/mounts.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    WITNESS_PATIENCE_MS = 1000
};

/* Answers each signal number that it is sent with whether that signal is pending, and takes it. */
static _Noreturn void run_witness(int channel) {
    prctl(PR_SET_NAME, "signal-witness", 0, 0, 0);
    mounts_leave_working_folder();
    for (int fd = 0; fd < channel; fd++)
        close(fd);
    for (uint8_t number; read(channel, &number, 1) == 1;) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, number);
        uint8_t got = sigtimedwait(&set, NULL, &(struct timespec){0}) == number;
        send(channel, &got, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

/* Without one, signals from other processes are all passed on. */
static void start_witness(struct signals *signals) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    pid_t pid = fork();
    if (pid == 0)
        run_witness(ends[1]);
    close(ends[1]);
    signals->witness = pid > 0 ? pid : 0;
    signals->witness_channel = ends[0];
}

static bool witness_got(const struct signals *signals, int number) {
    uint8_t byte = (uint8_t)number;
    struct pollfd answer = {signals->witness_channel, POLLIN};
    return signals->witness && send(answer.fd, &byte, 1, MSG_NOSIGNAL) == 1 &&
           poll(&answer, 1, WITNESS_PATIENCE_MS) == 1 && read(answer.fd, &byte, 1) == 1 && byte;
}

struct error *signals_open(struct signals *signals, bool has_command) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    *signals = (struct signals){.witness_channel = -1};
    sigset_t watched;
    sigemptyset(&watched);
    sigemptyset(&signals->ignored_at_start);
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&signals->ignored_at_start, numbers[i]);
        sigaddset(&watched, numbers[i]);
    }
    sigaddset(&watched, SIGCHLD);
    sigprocmask(SIG_BLOCK, &watched, &signals->old_mask);
    /* A failed write is reported where it happens. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (has_command)
        start_witness(signals);
    signals->fd = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals->fd < 0)
        return error_hint(error_errno(errno, "cannot watch for signals"), "raise `ulimit -n`");
    return NULL;
}

bool signals_next(struct signals *signals, struct caught_signal *caught) {
    for (struct signalfd_siginfo info; read(signals->fd, &info, sizeof info) == sizeof info;) {
        int number = (int)info.ssi_signo;
        if (number == SIGCHLD)
            continue;
        /* A terminal sends its keys to the group, but a hang-up to the session's leader alone. */
        bool is_key = info.ssi_code == SI_KERNEL && number != SIGHUP;
        *caught = (struct caught_signal){number, witness_got(signals, number) || is_key,
                                         sigismember(&signals->ignored_at_start, number) == 1};
        return true;
    }
    return false;
}

void signals_pass_on(const struct caught_signal *caught, pid_t command) {
    if (caught->reached_group || !command)
        return;
    /* A script's background job ignores SIGINT, yet `kill -INT $!` is how scripts stop a profiler.
     */
    bool cannot_hear = caught->number == SIGINT && caught->was_ignored;
    kill(command, cannot_hear ? SIGTERM : caught->number);
}

void signals_close(struct signals *signals) {
    if (signals->witness) {
        kill(signals->witness, SIGKILL);
        waitpid(signals->witness, NULL, 0);
        signals->witness = 0;
    }
    file_close(&signals->witness_channel);
    /* Those that are still pending were meant for the recording, which is over. */
    for (struct caught_signal late; signals->fd >= 0 && signals_next(signals, &late);)
        ;
    file_close(&signals->fd);
    sigprocmask(SIG_SETMASK, &signals->old_mask, NULL);
}
