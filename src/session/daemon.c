#include "session/daemon.h"

#include "base/clock.h"
#include "base/file.h"
#include "collect/setup_notes.h"

#include <errno.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    IDLE_CHECK_MS = 1000
};

static bool watch(const struct session_daemon *daemon, int fd) {
    struct epoll_event event = {EPOLLIN, .data.fd = fd};
    return epoll_ctl(daemon->poller, EPOLL_CTL_ADD, fd, &event) == 0;
}

static struct error *start_run(struct session_daemon *daemon) {
    daemon->poller = epoll_create1(EPOLL_CLOEXEC);
    daemon->listener = session_listen(daemon->folder);
    if (daemon->listener < 0 || !watch(daemon, daemon->listener))
        return error_hint(error_errno(errno, "cannot make a socket in %s", daemon->folder->path),
                          "choose a folder on a local disk with --dir DIR");
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", daemon->parts.fd);
    struct error *err = run_start(&daemon->run, &daemon->plan, path);
    daemon->run.output.path = NULL;
    if (err) {
        run_close(&daemon->run);
        return err;
    }
    tracker_hold_one_file_per_build(recorder_tracker(daemon->run.recorder));
    watch(daemon, daemon->run.signals.fd);
    if (daemon->stretches.every_ns)
        watch(daemon, daemon->stretches.channel);
    return NULL;
}

struct error *session_daemon_start(struct session_daemon *daemon, struct session_folder *folder,
                                   const struct plan *plan, const struct session_options *options) {
    *daemon = (struct session_daemon){.folder = folder, .plan = *plan};
    daemon->plan.is_in_parts = true;
    struct error *err = session_parts_open(&daemon->parts, folder, options);
    if (err)
        return err;
    err = stretches_start(&daemon->stretches, &daemon->parts, options);
    err = err ? err : start_run(daemon);
    if (err) {
        session_file_put(folder, session_part_name(daemon->parts.number).text, NULL);
        session_unlisten(folder);
        return err;
    }
    session_parts_remove_before(folder, daemon->parts.number);
    session_file_put(folder, SESSION_SAVED, NULL);
    outbox_set_next_part(folder, options->every_ns ? daemon->parts.number : 0);
    AUTO_FREE char *pid = string_format("%d\n", (int)getpid());
    session_file_put(folder, SESSION_PID, pid);
    AUTO(buffer_free) struct buffer target = {0};
    describe_target(plan, &target);
    snprintf(daemon->facts.target, sizeof daemon->facts.target, "%s", buffer_string(&target));
    return NULL;
}

static const char *reason_for(struct run_end end) {
    switch (end.cause) {
    case END_EXITED:
    case END_SIGNALED:
        return "the command has ended";
    case END_TARGETS_GONE:
        return "the target has gone";
    case END_DURATION:
        return "the duration is over";
    default:
        return "it was told to stop";
    }
}

static void end_sampling(struct session_daemon *daemon, struct error *err) {
    if (!err && daemon->run.end.cause == END_INTERRUPTED)
        daemon->must_quit = true;
    err = run_finish(&daemon->run, err);
    snprintf(daemon->facts.reason, sizeof daemon->facts.reason, "%s",
             err ? err->message : reason_for(daemon->run.end));
    error_free(err);
    tracker_leave_mounts(recorder_tracker(daemon->run.recorder));
    stretches_end(&daemon->stretches, &daemon->parts, daemon->facts.reason);
    daemon->has_ended = true;
}

/* Returns the state afterwards. */
static uint64_t steer_sampling(struct session_daemon *daemon, enum steer request) {
    struct run *run = &daemon->run;
    uint64_t state = run_steer(run, request).state;
    struct error *err = NULL;
    if (request == STEER_RESET) {
        err = session_parts_reset(&daemon->parts, run->recorder, true);
        stretches_reset(&daemon->stretches, &daemon->parts);
    } else if (!run->is_over) {
        err = recorder_checkpoint(run->recorder);
    }
    if (!err && !run->is_over)
        return state;
    end_sampling(daemon, err);
    return SAMPLING_OVER;
}

static void answer(struct session_daemon *daemon, int connection) {
    enum steer request;
    if (!session_receive(connection, &request))
        return;
    struct recorder *recorder = daemon->run.recorder;
    uint64_t state = SAMPLING_OVER;
    if (!daemon->has_ended)
        state = steer_sampling(daemon, request);
    else if (request == STEER_RESET)
        error_free(session_parts_reset(&daemon->parts, recorder, false));
    daemon->must_quit |= request == STEER_QUIT;

    struct session_status status = daemon->facts;
    status.state = state;
    status.pid = (uint64_t)getpid();
    session_parts_describe(&daemon->parts, recorder, &status);
    AUTO_VEC held_file_vec files = {0};
    if (request == STEER_DUMP || request == STEER_STOP)
        tracker_all_held_files(recorder_tracker(recorder), &files);
    session_reply(connection, &status, &files);
}

/* A connection is read only once its request is there, so that no client can stall the sampling. */
static void take_requests(struct session_daemon *daemon, int timeout_ms) {
    struct epoll_event events[8];
    int count = epoll_wait(daemon->poller, events, ARRAY_LEN(events), timeout_ms);
    int signals = daemon->run.signals.fd;
    int courier = daemon->stretches.every_ns ? daemon->stretches.channel : -1;
    for (int i = 0; i < count; i++) {
        int fd = events[i].data.fd;
        if (fd == daemon->listener) {
            fd = session_accept(daemon->listener);
            if (!watch(daemon, fd))
                file_close(&fd);
        } else if (fd != signals && fd != courier) {
            answer(daemon, fd);
            close(fd);
        }
    }
}

static void sample_a_while(struct session_daemon *daemon) {
    struct run *run = &daemon->run;
    uint64_t part = daemon->parts.number;
    if (daemon->stretches.next_cut && daemon->stretches.next_cut < run->next_check)
        run->next_check = daemon->stretches.next_cut;
    struct error *err = run_step(run, daemon->poller);
    if (!err && !run->is_over)
        err = stretches_advance(&daemon->stretches, &daemon->parts, run->recorder, false);
    if (!err && !run->is_over)
        err = session_parts_advance(&daemon->parts, run->recorder);
    if (err || run->is_over)
        end_sampling(daemon, err);
    take_requests(daemon, 0);
    /* The run's own descriptor would keep the first part on the disk. */
    if (daemon->parts.number != part)
        destination_close(&run->output);
}

static void wait_a_while(struct session_daemon *daemon) {
    error_free(stretches_advance(&daemon->stretches, &daemon->parts, daemon->run.recorder, true));
    take_requests(daemon, IDLE_CHECK_MS);
    struct caught_signal caught;
    if (daemon->run.signals.fd >= 0 && signals_next(&daemon->run.signals, &caught))
        daemon->must_quit = true;
    run_command_is_running(&daemon->run);
}

void session_daemon_serve(struct session_daemon *daemon) {
    while (!daemon->must_quit && !session_folder_was_removed(daemon->folder))
        (daemon->has_ended ? wait_a_while : sample_a_while)(daemon);
    session_unlisten(daemon->folder);
    file_close(&daemon->listener);
    if (stretches_finish(&daemon->stretches, &daemon->parts, daemon->run.recorder))
        session_file_put(daemon->folder, SESSION_SAVED, "");
    session_file_put(daemon->folder, SESSION_PID, NULL);
}
