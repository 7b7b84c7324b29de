/* Forks a session's daemon, and waits for its word on whether it samples. */
#include "base/clock.h"
#include "base/file.h"
#include "base/staged_file.h"
#include "base/text.h"
#include "recording/recording.h"
#include "session/daemon.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct start_report {
    bool failed;
    int exit_status;
    char message[2048], hint[2048];
    char rescued[64]; /* a name in the folder, or "" */
};

/* A caller that reads our output until it ends must not wait for the daemon. */
void session_close_inherited(int first_kept, int second_kept) {
    AUTO_VEC VEC(int) fds = {0};
    DIR *list = opendir("/proc/self/fd");
    uint64_t fd;
    for (const struct dirent *entry; list && (entry = readdir(list));)
        if (text_parse_number(entry->d_name, STDERR_FILENO + 1, INT32_MAX, &fd))
            vec_push(&fds, (int)fd);
    if (list)
        closedir(list);
    vec_for_each (inherited, &fds)
        if (*inherited != first_kept && *inherited != second_kept)
            close(*inherited);
}

static struct error *redirect_standard_files(const struct session_folder *folder) {
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int log = session_file_create(folder, SESSION_LOG);
    if (log < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(log, STDOUT_FILENO) < 0 ||
        dup2(log, STDERR_FILENO) < 0)
        return error_hint(error_errno(errno, "cannot write in %s", folder->path),
                          "make room, or choose another folder with --dir DIR");
    return NULL;
}

/* What a session with --every left unwritten joins its other recordings, and goes their way. */
static struct error *rescue_stretch(const struct session_folder *folder,
                                    const struct session_options *options) {
    struct stretch rest = {.first_part = outbox_next_part(folder)};
    AUTO(file_unmap) struct span part = session_part_map(folder, rest.first_part);
    struct recording *recording = NULL;
    error_free(recording_parse(part, &recording));
    rest.started_unix_ns = recording ? recording->run.started_unix_ns : clock_read(CLOCK_REALTIME);
    recording_free(recording);
    struct error *err = outbox_add(folder, options, rest, &(held_file_vec){0});
    if (!err)
        session_file_put(folder, SESSION_SAVED, "");
    return err;
}

static struct error *rescue(const struct session_folder *folder,
                            const struct session_options *options, struct start_report *report) {
    AUTO_FREE char *saved = session_file_get(folder, SESSION_SAVED);
    if (!saved && options->every_ns && outbox_next_part(folder))
        return rescue_stretch(folder, options);
    struct session_status status = {SAMPLING_NONE};
    struct error *err = saved ? NULL : session_join(folder, -1, false, &status);
    if (err || !status.samples)
        return err;
    AUTO_FREE char *name = string_format(
        "rescued-%llu.scorch", (unsigned long long)(clock_read(CLOCK_REALTIME) / MILLISECOND));
    AUTO_FREE char *path = string_format("%s/%s", folder->path, name);
    AUTO(staged_file_close) struct staged_file file = {0};
    err = staged_file_open(&file, path) ? session_join(folder, file.fd, false, &status) : NULL;
    if (!err && (!file.is_open || !staged_file_publish(&file, path)))
        err = error_errno(errno, "cannot write in %s", folder->path);
    if (err)
        return error_hint(error_wrap(err, "cannot save the samples of the last session"),
                          "`session stop%s -o FILE` saves them, and `session reset%s` drops them",
                          folder->option, folder->option);
    session_file_put(folder, SESSION_SAVED, "");
    snprintf(report->rescued, sizeof report->rescued, "%s", name);
    return NULL;
}

static _Noreturn void run_daemon(struct session_folder *folder, const struct plan *plan,
                                 const struct session_options *options, int channel) {
    file_close(&folder->lock);
    session_close_inherited(folder->fd, channel);
    struct start_report report = {0};
    struct session_daemon daemon;
    struct error *err = session_folder_lock(folder);
    err = err ? err : redirect_standard_files(folder);
    if (!err && options->every_ns)
        err = outbox_begin(folder);
    err = err ? err : rescue(folder, options, &report);
    err = err ? err : session_daemon_start(&daemon, folder, plan, options);
    if (err) {
        file_close(&folder->lock);
        report.failed = true;
        report.exit_status = err->exit_status;
        snprintf(report.message, sizeof report.message, "%s", err->message);
        snprintf(report.hint, sizeof report.hint, "%s", err->hint ? err->hint : "");
    }
    send(channel, &report, sizeof report, MSG_NOSIGNAL);
    close(channel);
    if (err)
        _exit(EXIT_FAILURE);
    /* Otherwise the file system that it was started in could not be unmounted. */
    if (chdir("/") != 0)
        perror("scorch: cannot leave the working folder");
    session_daemon_serve(&daemon);
    signals_close(&daemon.run.signals);
    _exit(EXIT_SUCCESS);
}

static struct error *hear_report(const struct session_folder *folder, int channel, char **rescued) {
    struct start_report report;
    if (recv(channel, &report, sizeof report, 0) != sizeof report)
        return error_hint(error_new("the session's daemon died as it started"),
                          "look in %s/" SESSION_LOG, folder->path);
    *rescued = *report.rescued ? string_format("%s/%s", folder->path, report.rescued) : NULL;
    if (!report.failed)
        return NULL;
    struct error *err = error_with_status(error_new("%s", report.message), report.exit_status);
    return *report.hint ? error_hint(err, "%s", report.hint) : err;
}

struct error *session_start(struct session_folder *folder, const struct plan *plan,
                            const struct session_options *options, char **rescued) {
    *rescued = NULL;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_hint(error_errno(errno, "cannot start the daemon"), "raise `ulimit -n`");
    AUTO_CLOSE int channel = ends[0];
    /* Two forks: the daemon is not our child, and can never acquire a terminal. */
    pid_t pid = fork();
    if (pid == 0) {
        if (setsid() >= 0 && fork() == 0)
            run_daemon(folder, plan, options, ends[1]);
        _exit(EXIT_SUCCESS);
    }
    file_close(&ends[1]);
    if (pid < 0)
        return error_hint(error_errno(errno, "cannot start the daemon"), "raise `ulimit -u`");
    waitpid(pid, NULL, 0);
    return hear_report(folder, channel, rescued);
}
