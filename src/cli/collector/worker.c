#include "cli/collector/worker.h"

#include "base/clock.h"
#include "base/file.h"
#include "cli/collector/served.h"
#include "collect/target/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define HANG_UP_GRACE (2 * SECOND)

enum {
    DESCRIPTORS = SERVED_CHANNEL + 1,
    RECORDING_PIPE_SIZE = 256 << 10,
};

static void take_places(const int ends[DESCRIPTORS]) {
    int raised[DESCRIPTORS];
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        raised[fd] = fcntl(ends[fd], F_DUPFD_CLOEXEC, 4 * DESCRIPTORS);
        close(ends[fd]);
    }
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        dup3(raised[fd], fd, fd > STDERR_FILENO ? O_CLOEXEC : 0);
        close(raised[fd]);
    }
}

static _Noreturn void run_worker(const int ends[DESCRIPTORS], char **words, size_t count) {
    setsid();
    /* Some ssh servers leave signals ignored, which the command would inherit. */
    for (int number = 1; number <= SIGSYS; number++)
        signal(number, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGHUP, 0, 0, 0);
    take_places(ends);
    _exit(served_run((int)count, words));
}

static bool make_pipes(int ours[DESCRIPTORS], int theirs[DESCRIPTORS]) {
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        int ends[2];
        if (fd == SERVED_CHANNEL ? socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)
                                 : pipe2(ends, O_CLOEXEC))
            return false;
        ours[fd] = ends[fd == STREAM_INPUT];
        theirs[fd] = ends[fd != STREAM_INPUT];
        fcntl(ours[fd], F_SETFL, O_NONBLOCK);
    }
    fcntl(ours[STREAM_RECORDING], F_SETPIPE_SZ, RECORDING_PIPE_SIZE);
    return true;
}

struct error *worker_start(struct worker *worker, char **words, size_t count, struct link *link) {
    int ours[DESCRIPTORS], theirs[DESCRIPTORS];
    pid_t pid = make_pipes(ours, theirs) ? fork() : -1;
    if (pid < 0)
        return error_hint(error_errno(errno, "cannot start the recorder"),
                          "check `ulimit -u` and `ulimit -n` there");
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        close(pid ? theirs[fd] : ours[fd]);
    if (pid == 0)
        run_worker(theirs, words, count);
    *worker = (struct worker){pid, ours[SERVED_CHANNEL]};
    for (int id = 0; id < SERVED_CHANNEL; id++)
        stream_open(&link->streams[id], id == STREAM_INPUT ? STREAM_RECEIVING : STREAM_SENDING,
                    ours[id], STREAM_ENDLESS);
    return NULL;
}

static void hold(struct worker *worker, struct span body, int fd) {
    if (fd < 0)
        return; /* out of descriptors: the file is then looked for by its path */
    struct cursor in = cursor_of(body);
    map_insert(&worker->held, cursor_uleb(&in), NULL)->value = (uint64_t)fd;
}

/* False if there was no packet. */
static bool hear_packet(struct worker *worker, struct link *link) {
    uint8_t packet[SERVED_PACKET_LIMIT];
    int fd;
    ssize_t size = packet_receive(worker->channel, packet, sizeof packet, &fd);
    if (size == 0)
        file_close(&worker->channel);
    struct cursor in = cursor_of((struct span){packet, size > 0 ? (size_t)size : 0});
    struct message message;
    if (message_take(&in, &message) != MESSAGE_WHOLE)
        return false;
    if (message.kind == MESSAGE_FILE)
        hold(worker, message.body, fd);
    else
        link_send(link, message.kind, message.body);
    if (message.kind == MESSAGE_RECORDED) {
        worker->has_recorded = true;
        stream_end_soon(&link->streams[STREAM_RECORDING]);
    }
    return true;
}

void worker_hear(struct worker *worker, struct link *link) {
    struct launch process = {.pid = worker->pid};
    bool has_ended = worker->pid && launch_reap(&process);
    while (worker->channel >= 0 && hear_packet(worker, link))
        ;
    if (!has_ended)
        return;
    worker->pid = 0;
    file_close(&worker->channel);
    /* A daemon that the command left behind may hold the pipes for ever. */
    for (unsigned id = STREAM_OUTPUT; id <= STREAM_RECORDING; id++)
        stream_end_soon(&link->streams[id]);
    link_send_number(link, MESSAGE_EXITED, (uint64_t)launch_exit_status(&process));
}

void worker_signal(const struct worker *worker, int number) {
    bool is_from_terminal = number == SIGINT || number == SIGQUIT || number == SIGHUP;
    /* The group may not exist yet. */
    if (worker->pid && (!is_from_terminal || kill(-worker->pid, number) != 0))
        kill(worker->pid, number);
}

void worker_close(struct worker *worker) {
    file_close(&worker->channel);
    struct launch process = {.pid = worker->pid};
    for (uint64_t end = clock_now() + HANG_UP_GRACE; !launch_reap(&process) && clock_now() < end;)
        poll(NULL, 0, 10);
    if (process.pid) {
        kill(process.pid, SIGKILL);
        waitpid(process.pid, NULL, 0);
    }
    for (const struct map_entry *held = NULL; (held = map_next(&worker->held, held));)
        close((int)held->value);
    map_free(&worker->held);
}
