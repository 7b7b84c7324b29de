/* scorch-collect serve: the target's end of --ssh. It stands apart from the recorder, so that a
 * slow connection or a talkative command takes no time from draining the rings. */
#include "base/file.h"
#include "base/file_rights.h"
#include "cli/collector/collector.h"
#include "cli/collector/worker.h"
#include "collect/steering.h"
#include "machine/system.h"
#include "track/process/mounts.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct server {
    struct link link;
    struct worker worker;
    bool was_asked_to_run;
    int steering; /* on which the recorder will reply, or -1 */
    struct error *failure;
};

static bool take_run(struct server *server, struct cursor *in) {
    uint64_t patience_ns = cursor_uleb(in);
    AUTO_VEC string_vec words = {0};
    vec_push(&words, "scorch-collect");
    while (in->left)
        vec_push(&words, cursor_string(in));
    vec_push(&words, NULL);
    if (in->failed || server->was_asked_to_run)
        return false;
    server->was_asked_to_run = true;
    server->link.patience_ns = patience_ns;
    server->failure =
        worker_start(&server->worker, (char **)words.items, words.len - 1, &server->link);
    /* Only now, since the command is to have the limits of an ordinary login. */
    system_raise_limits();
    mounts_leave_working_folder();
    return !server->failure;
}

static bool take_fetch(struct server *server, struct cursor *in) {
    struct stream *stream = &server->link.streams[STREAM_FILE];
    if (stream->role != STREAM_CLOSED)
        return false;
    uint64_t limit = cursor_uleb(in);
    const struct map_entry *held = map_find(&server->worker.held, cursor_uleb(in));
    int fd = held ? dup((int)held->value) : -1;
    while (fd < 0 && in->left)
        fd = file_open_as(cursor_string(in), 0);
    struct stat status;
    bool exists = fd >= 0 && fstat(fd, &status) == 0 && lseek(fd, 0, SEEK_SET) == 0;
    uint64_t size = exists ? (uint64_t)status.st_size : 0;
    link_send_number(&server->link, MESSAGE_FILE, size);
    if (size && size <= limit)
        stream_open(stream, STREAM_SENDING, fd, size);
    else
        file_close(&fd);
    return !in->failed;
}

static bool take_message(void *context, const struct message *message) {
    struct server *server = context;
    struct cursor in = cursor_of(message->body);
    switch (message->kind) {
    case MESSAGE_RUN:
        return take_run(server, &in);
    case MESSAGE_FETCH:
        return take_fetch(server, &in);
    case MESSAGE_SIGNAL:
        worker_signal(&server->worker, (int)cursor_uleb(&in));
        return !in.failed;
    case MESSAGE_STEER:
        file_close(&server->steering);
        server->steering =
            steering_send(server->link.streams[STREAM_RECORDING].fd, (enum steer)cursor_uleb(&in));
        return !in.failed;
    default:
        return false;
    }
}

static void relay_steering_reply(struct server *server) {
    AUTO_CLOSE int connection = file_take(&server->steering);
    struct steering_reply reply;
    if (!steering_hear(connection, server->link.streams[STREAM_RECORDING].fd, 0, &reply))
        return;
    AUTO(buffer_free) struct buffer body = {0};
    buffer_add_uleb(&body, reply.state);
    buffer_add_uleb(&body, reply.samples);
    link_send(&server->link, MESSAGE_STEERED, buffer_span(&body));
}

static void serve_until_hang_up(struct server *server) {
    struct worker *worker = &server->worker;
    struct error *err = NULL;
    while (!err) {
        /* The channel closes a moment before its process can be waited for. */
        bool is_ending = worker->pid && worker->channel < 0;
        struct pollfd news[] = {
            {is_ending ? server->link.out : worker->channel, is_ending ? POLLOUT : POLLIN},
            {server->steering, POLLIN},
        };
        err = link_step(&server->link, news, ARRAY_LEN(news));
        if (news[1].revents)
            relay_steering_reply(server);
        worker_hear(worker, &server->link);
        /* The host says nothing while it finds names, which can take minutes. */
        if (worker->has_recorded)
            server->link.patience_ns = 0;
    }
    error_free(err);
}

static struct error *run(struct invocation *call) {
    if (call->word_count != 1 || isatty(STDIN_FILENO))
        return usage_error("serve is for `scorch record --ssh` to run");
    if (chdir(call->words[0]) != 0)
        return error_errno(errno, "cannot enter %s", call->words[0]);
    setenv("PWD", call->words[0], 1);
    unsetenv("OLDPWD");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    fputs("\n" GREETING_MARK "ready " LINK_VERSION "\n", stdout);
    fflush(stdout);

    struct server server = {.worker.channel = -1, .steering = -1};
    link_open(&server.link, STDIN_FILENO, STDOUT_FILENO, take_message, &server);
    serve_until_hang_up(&server);
    /* The signal comes first, or the command would die of a broken pipe instead. */
    worker_signal(&server.worker, SIGHUP);
    link_close(&server.link);
    file_close(&server.steering);
    worker_close(&server.worker);
    return server.failure;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "the far end of `scorch record --ssh`, which starts it",
    .usage = "FOLDER",
    .description = "Takes orders from Scorch on standard input, and carries them out in FOLDER.",
    .examples = "scorch record --ssh board -- ./my-program",
    .run = run,
};
