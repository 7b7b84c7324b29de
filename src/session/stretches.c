#include "session/stretches.h"

#include "base/clock.h"
#include "base/file.h"
#include "link/packet.h"
#include "session/courier.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMMAND_GRACE (5 * SECOND)

enum {
    /* Past this, stretches are joined, so that a courier on a crowded machine can catch up. */
    WAITING_LIMIT = 8,
    SEND_PATIENCE_SECONDS = 5,
    GRACE_CHECK_MS = 5,
};

struct error *stretches_start(struct stretches *stretches, struct session_parts *parts,
                              const struct session_options *options) {
    if (!options->every_ns)
        return NULL;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_hint(error_errno(errno, "cannot start the daemon"), "raise `ulimit -n`");
    pid_t pid = fork();
    if (pid == 0) {
        session_close_inherited(parts->folder->fd, ends[1]);
        /* A command may name files in the working folder. */
        if (!options->command && chdir("/") != 0)
            perror("scorch: cannot leave the working folder");
        courier_run(parts->folder, options, ends[1]);
    }
    file_close(&ends[1]);
    if (pid < 0) {
        file_close(&ends[0]);
        return error_hint(error_errno(errno, "cannot start the daemon"), "raise `ulimit -u`");
    }
    struct timeval patience = {.tv_sec = SEND_PATIENCE_SECONDS};
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    *stretches = (struct stretches){.every_ns = options->every_ns,
                                    .courier = pid,
                                    .channel = ends[0],
                                    .open.first_part = parts->number};
    parts->first_needed = parts->number;
    return NULL;
}

static void close_stretch(struct stretches *stretches, uint64_t last_part,
                          enum sampling_state state) {
    if (stretches->waiting.len < WAITING_LIMIT)
        vec_push(&stretches->waiting, stretches->open);
    vec_last(&stretches->waiting)->status = (struct session_status){
        .state = state, .last_part = last_part, .last_part_size = UINT64_MAX};
    stretches->open = (struct stretch){.first_part = last_part + 1,
                                       .started_unix_ns = clock_read(CLOCK_REALTIME)};
}

static struct error *cut_if_due(struct stretches *stretches, struct session_parts *parts,
                                struct recorder *recorder) {
    struct recorder_progress progress = recorder_progress(recorder);
    uint64_t now = clock_now();
    if (!stretches->next_cut && progress.has_started) {
        stretches->next_cut = progress.start_time + stretches->every_ns;
        stretches->open.started_unix_ns = clock_read(CLOCK_REALTIME) - (now - progress.start_time);
    }
    if (!stretches->next_cut || now < stretches->next_cut)
        return NULL;
    stretches->next_cut +=
        ((now - stretches->next_cut) / stretches->every_ns + 1) * stretches->every_ns;
    /* Empty parts would pile up for as long as a pause lasts. */
    struct error *err = progress.is_paused ? recorder_checkpoint(recorder) : NULL;
    bool is_empty = progress.is_paused && !recorder_progress(recorder).sampled_ns;
    if (!err && !is_empty)
        err = session_parts_cut(parts, recorder);
    if (!err && parts->number > stretches->open.first_part)
        close_stretch(stretches, parts->number - 1, SAMPLING_ON);
    return err;
}

static struct error *courier_has_gone(void) {
    return error_new("the process that writes the recordings has gone");
}

static struct error *hear_courier(struct stretches *stretches, struct session_parts *parts) {
    struct courier_answer answer;
    ssize_t size = recv(stretches->channel, &answer, sizeof answer, MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return NULL;
    if (size != sizeof answer || !stretches->is_courier_busy)
        return courier_has_gone();
    if (*answer.failure)
        return error_new("%s", answer.failure);
    stretches->is_courier_busy = false;
    struct stretch *first = stretches->waiting.items;
    if (parts->first_needed <= first->status.last_part)
        parts->first_needed = first->status.last_part + 1;
    memmove(first, first + 1, --stretches->waiting.len * sizeof *first);
    return NULL;
}

static struct error *ask_courier(struct stretches *stretches, const struct recorder *recorder) {
    AUTO_VEC held_file_vec binaries = {0};
    tracker_all_held_files(recorder_tracker(recorder), &binaries);
    struct courier_request request = {.stretch = stretches->waiting.items[0],
                                      .binary_count = binaries.len};
    stretches->is_courier_busy = true;
    bool is_heard = packet_send(stretches->channel,
                                (struct span){(const uint8_t *)&request, sizeof request}, -1);
    return is_heard && session_send_files(stretches->channel, &binaries) ? NULL
                                                                         : courier_has_gone();
}

struct error *stretches_advance(struct stretches *stretches, struct session_parts *parts,
                                struct recorder *recorder, bool has_ended) {
    if (!stretches->every_ns || stretches->has_failed)
        return NULL;
    struct error *err = hear_courier(stretches, parts);
    if (!err && !has_ended)
        err = cut_if_due(stretches, parts, recorder);
    if (!err && stretches->waiting.len && !stretches->is_courier_busy)
        err = ask_courier(stretches, recorder);
    stretches->has_failed = err;
    if (err) {
        shutdown(stretches->channel, SHUT_RDWR);
        file_close(&stretches->channel);
    }
    return err;
}

void stretches_end(struct stretches *stretches, const struct session_parts *parts,
                   const char *reason) {
    if (!stretches->every_ns)
        return;
    if (!stretches->open.started_unix_ns)
        stretches->open.started_unix_ns = clock_read(CLOCK_REALTIME);
    close_stretch(stretches, parts->number, SAMPLING_OVER);
    struct session_status *status = &vec_last(&stretches->waiting)->status;
    snprintf(status->reason, sizeof status->reason, "%s", reason);
}

void stretches_reset(struct stretches *stretches, struct session_parts *parts) {
    if (!stretches->every_ns)
        return;
    stretches->waiting.len = stretches->is_courier_busy;
    stretches->open = (struct stretch){.first_part = parts->number,
                                       .started_unix_ns = clock_read(CLOCK_REALTIME)};
    parts->first_needed = parts->number;
}

bool stretches_finish(struct stretches *stretches, struct session_parts *parts,
                      struct recorder *recorder) {
    if (!stretches->every_ns)
        return false;
    for (;;) {
        error_free(stretches_advance(stretches, parts, recorder, true));
        if (stretches->has_failed || !stretches->waiting.len)
            break;
        poll(&(struct pollfd){.fd = stretches->channel, .events = POLLIN}, 1, -1);
    }
    shutdown(stretches->channel, SHUT_RDWR);
    for (uint64_t end = clock_now() + COMMAND_GRACE;
         waitpid(stretches->courier, NULL, WNOHANG) == 0 && clock_now() < end;)
        poll(NULL, 0, GRACE_CHECK_MS);
    return !stretches->has_failed;
}
