#include "session/courier.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "link/packet.h"
#include "machine/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEAST_PATIENCE (600 * SECOND)

enum {
    PATIENCE_STRETCHES = 10,
    FAILURES_IN_A_ROW = 3, /* end a round: the storage is probably down */
    LOG_LIMIT = 1 << 20,
    CHECK_MS = 1000,
};

/* A round offers each recording to the command once, one at a time. Each new one begins a round. */
struct courier {
    const struct session_folder *folder;
    const struct session_options *options;
    sigset_t user_mask; /* these two are what the command starts with */
    struct rlimit user_files;
    int channel; /* -1 once the daemon has gone */

    bool is_round_due;
    int lock; /* held during a round, since the last session's courier may still be at work */
    outbox_file_vec round;
    size_t offered, failures_in_a_row;
    bool has_failed;  /* in this round */
    char *gave_up_at; /* the file at which the last round ended early, or NULL */
    size_t first;     /* of this round, so that a few bad files cannot block the others */

    pid_t command; /* or 0 */
    uint64_t deadline;
};

static const char *present_file(const struct courier *courier) {
    return courier->round.items[(courier->first + courier->offered) % courier->round.len].name;
}

/* Whether the shell will put the path somewhere into the command. */
static bool uses_argument(const char *command) {
    char quote = 0;
    for (const char *at = command; *at; at++) {
        if (quote != '\'' && *at == '\\' && at[1])
            at++;
        else if (quote ? *at == quote : *at == '\'' || *at == '"')
            quote = quote ? 0 : *at;
        else if (quote != '\'' && (text_starts_with(at, "$1") || text_starts_with(at, "${1")))
            return true;
    }
    return false;
}

static int open_log(const struct session_folder *folder) {
    return openat(folder->fd, OUTBOX_COMMAND_LOG,
                  O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
}

static void trim_log(const struct session_folder *folder) {
    struct stat status;
    if (fstatat(folder->fd, OUTBOX_COMMAND_LOG, &status, 0) != 0 || status.st_size <= LOG_LIMIT)
        return;
    AUTO_CLOSE int log = open_log(folder);
    if (ftruncate(log, 0) != 0)
        session_file_put(folder, OUTBOX_COMMAND_LOG, NULL);
}

/* The path is an argument of the shell, and never a part of its text. */
static _Noreturn void exec_command(const struct courier *courier) {
    const char *command = courier->options->command;
    size_t length = strlen(command);
    while (length && strchr(" \t\n", command[length - 1]))
        length--;
    char *script =
        string_format("%.*s%s", (int)length, command, uses_argument(command) ? "" : " \"$1\"");
    char *path = outbox_path(courier->folder, present_file(courier));
    int log = open_log(courier->folder);
    setpgid(0, 0);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    setrlimit(RLIMIT_NOFILE, &courier->user_files);
    sigprocmask(SIG_SETMASK, &courier->user_mask, NULL);
    execl("/bin/sh", "sh", "-c", script, "sh", path, NULL);
    perror("scorch: cannot run /bin/sh");
    _exit(127);
}

static void begin_round(struct courier *courier) {
    courier->lock = outbox_open(courier->folder);
    if (flock(courier->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        file_close(&courier->lock);
        return;
    }
    courier->is_round_due = courier->has_failed = false;
    courier->round = outbox_list(courier->folder);
    courier->offered = courier->failures_in_a_row = courier->first = 0;
    vec_for_each (file, &courier->round)
        courier->first += courier->gave_up_at && strcmp(file->name, courier->gave_up_at) <= 0;
    free(TAKE(courier->gave_up_at));
}

static void end_round(struct courier *courier) {
    if (!courier->has_failed && courier->round.len)
        outbox_set_failure(courier->folder, NULL);
    outbox_list_free(&courier->round);
    file_close(&courier->lock);
    courier->offered = 0;
}

/* `failure` is NULL if the command has taken the present file. */
static void settle(struct courier *courier, const char *failure) {
    courier->command = 0;
    courier->has_failed |= failure != NULL;
    courier->failures_in_a_row = failure ? courier->failures_in_a_row + 1 : 0;
    if (failure)
        outbox_set_failure(courier->folder, failure);
    else
        unlinkat(courier->lock, present_file(courier), 0);
    if (courier->failures_in_a_row == FAILURES_IN_A_ROW)
        courier->gave_up_at = string_copy(present_file(courier));
    courier->offered = courier->gave_up_at ? courier->round.len : courier->offered + 1;
}

static void start_command(struct courier *courier) {
    uint64_t every_ns = courier->options->every_ns;
    courier->deadline = clock_now() + (every_ns > LEAST_PATIENCE / PATIENCE_STRETCHES
                                           ? PATIENCE_STRETCHES * every_ns
                                           : LEAST_PATIENCE);
    courier->command = fork();
    if (courier->command == 0)
        exec_command(courier);
    if (courier->command < 0)
        settle(courier, "it could not be started");
}

static void check_command(struct courier *courier) {
    int status;
    if (waitpid(courier->command, &status, WNOHANG) == 0) {
        if (clock_now() > courier->deadline)
            kill(-courier->command, SIGKILL);
        return;
    }
    AUTO_FREE char *failure =
        !status                           ? NULL
        : WIFEXITED(status)               ? string_format("exit status %d", WEXITSTATUS(status))
        : clock_now() > courier->deadline ? string_copy("it took too long, and was killed")
                                          : string_format("signal %d", WTERMSIG(status));
    settle(courier, failure);
}

/* Returns once the command runs, or there is nothing for it to do now. */
static void hand_on(struct courier *courier) {
    trim_log(courier->folder);
    if (courier->command)
        check_command(courier);
    while (!courier->command) {
        if (courier->offered == courier->round.len) {
            end_round(courier);
            if (courier->is_round_due)
                begin_round(courier);
            if (!courier->round.len)
                return;
        }
        if (faccessat(courier->lock, present_file(courier), F_OK, 0) == 0)
            start_command(courier);
        else
            courier->offered++;
    }
}

static void take_request(struct courier *courier) {
    struct courier_request request;
    int none;
    if (packet_receive(courier->channel, &request, sizeof request, &none) != sizeof request) {
        file_close(&courier->channel);
        return;
    }
    AUTO(session_dump_free) struct session_dump held = {0};
    for (struct held_file file = {0}; request.binary_count--;) {
        if (packet_receive(courier->channel, &file.identity, sizeof file.identity, &file.fd) <= 0)
            break;
        if (file.fd >= 0)
            vec_push(&held.files, file);
    }
    struct error *err = outbox_add(courier->folder, courier->options, request.stretch, &held.files);
    outbox_trim(courier->folder, courier->options, courier->command ? present_file(courier) : NULL);
    struct courier_answer answer = {0};
    snprintf(answer.failure, sizeof answer.failure, "%s", err ? err->message : "");
    error_free(err);
    packet_send(courier->channel, (struct span){(const uint8_t *)&answer, sizeof answer}, -1);
    courier->is_round_due = courier->options->command;
}

void courier_run(const struct session_folder *folder, const struct session_options *options,
                 int channel) {
    struct courier courier = {.folder = folder, .options = options, .channel = channel, .lock = -1};
    prctl(PR_SET_NAME, "scorch-courier", 0, 0, 0);
    getrlimit(RLIMIT_NOFILE, &courier.user_files);
    system_raise_limits();
    /* A service manager sends SIGTERM to both processes, and the last stretch comes after that. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    int children = signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGHUP);
    sigprocmask(SIG_BLOCK, &blocked, &courier.user_mask);
    signal(SIGCHLD, SIG_DFL);
    while (courier.channel >= 0 || courier.command) {
        struct pollfd polled[] = {{.fd = courier.channel, .events = POLLIN},
                                  {.fd = children, .events = POLLIN}};
        poll(polled, ARRAY_LEN(polled), courier.command || courier.is_round_due ? CHECK_MS : -1);
        for (struct signalfd_siginfo ended; read(children, &ended, sizeof ended) > 0;)
            ;
        if (polled[0].revents)
            take_request(&courier);
        hand_on(&courier);
    }
    _exit(EXIT_SUCCESS);
}
