#include "session/session.h"

#include "base/clock.h"
#include "base/file.h"
#include "machine/system.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static enum sampling_state state_without_daemon(const struct session_folder *folder) {
    AUTO_VEC u64_vec parts = {0};
    session_parts_list(folder, &parts);
    AUTO_FREE char *saved = session_file_get(folder, SESSION_SAVED);
    return !parts.len ? SAMPLING_NONE : saved ? SAMPLING_SAVED : SAMPLING_DIED;
}

static struct error *no_session(const struct session_folder *folder) {
    enum sampling_state state = state_without_daemon(folder);
    if (state == SAMPLING_DIED)
        return error_hint(error_new("the daemon of the session in %s has gone", folder->path),
                          "`session stop%s` gives its samples", folder->option);
    struct error *err = error_new("no session is running in %s", folder->path);
    if (state == SAMPLING_SAVED)
        return error_hint(err, "`session dump%s` gives the samples of the last one again",
                          folder->option);
    return error_hint(err, "`session start%s`, or the same user and --dir as it was started with",
                      folder->option);
}

struct error *session_status(struct session_folder *folder, struct session_status *status) {
    struct error *err = session_ask(folder, STEER_STATUS, status, NULL);
    if (err || status->state != SAMPLING_NONE)
        return err;
    err = session_join(folder, -1, false, status);
    status->state = state_without_daemon(folder);
    return err;
}

static struct error *sampling_is_over(const struct session_folder *folder,
                                      const struct session_status *status) {
    return error_hint(error_new("the session samples no more: %s", status->reason),
                      "`session stop%s` gives its samples", folder->option);
}

struct error *session_pause(struct session_folder *folder, bool pause) {
    struct session_status status;
    struct error *err = session_ask(folder, pause ? STEER_PAUSE : STEER_RESUME, &status, NULL);
    if (err)
        return err;
    return status.state == SAMPLING_NONE   ? no_session(folder)
           : status.state == SAMPLING_OVER ? sampling_is_over(folder, &status)
                                           : NULL;
}

struct error *session_reset(struct session_folder *folder) {
    struct session_status status;
    struct error *err = session_ask(folder, STEER_RESET, &status, NULL);
    if (err || status.state != SAMPLING_NONE)
        return !err && status.state == SAMPLING_OVER && status.samples
                   ? sampling_is_over(folder, &status)
                   : err;
    if (state_without_daemon(folder) == SAMPLING_NONE)
        return no_session(folder);
    err = session_folder_lock(folder);
    if (!err)
        session_parts_remove_before(folder, UINT64_MAX);
    file_close(&folder->lock);
    return err;
}

static struct error *write_dump(struct session_folder *folder, struct destination *output,
                                struct dump_options options, struct session_dump *dump) {
    bool stops = options.stops;
    system_raise_limits();
    struct error *err =
        session_ask(folder, stops ? STEER_STOP : STEER_DUMP, &dump->status, &dump->files);
    if (err)
        return err;
    if (dump->status.state == SAMPLING_NONE) {
        enum sampling_state state = state_without_daemon(folder);
        if (state == SAMPLING_NONE || (stops && state == SAMPLING_SAVED))
            return no_session(folder);
        /* So that no new session mixes its parts in. */
        err = session_folder_lock(folder);
    }
    err = err ? err : session_join(folder, output->fd, options.hides_arguments, &dump->status);
    if (!err && stops && !output->is_stream && fdatasync(output->fd) != 0 && errno != EINVAL)
        err = error_errno(errno, "cannot write the recording");
    if (err && err->errno_value)
        error_hint(err, "the session still has its samples; choose another place with -o FILE");
    return err ? err : destination_publish(output);
}

/* Returns once the folder is free for the next session. With --every, the last recording is
 * written first. */
static void dismiss_daemon(struct session_folder *folder, uint64_t pid) {
    struct session_status status = {0};
    if (pid)
        error_free(session_ask(folder, STEER_QUIT, &status, NULL));
    uint64_t deadline = clock_now() + 60 * SECOND;
    while (status.pid && session_folder_is_locked(folder) && clock_now() < deadline)
        poll(NULL, 0, 1);
}

struct error *session_dump(struct session_folder *folder, const char *path,
                           struct dump_options options, struct session_dump *dump) {
    *dump = (struct session_dump){0};
    if (!session_folder_is_locked(folder) && state_without_daemon(folder) == SAMPLING_NONE)
        return no_session(folder);
    AUTO(destination_close) struct destination output;
    struct error *err = destination_open(&output, path);
    err = err ? err : write_dump(folder, &output, options, dump);
    dump->is_stream = output.is_stream;
    if (options.stops && !err)
        session_file_put(folder, SESSION_SAVED, "");
    if (options.stops && (!err || state_without_daemon(folder) == SAMPLING_NONE))
        dismiss_daemon(folder, dump->status.pid);
    file_close(&folder->lock);
    return err;
}

void session_dump_free(struct session_dump *dump) {
    vec_for_each (file, &dump->files)
        close(file->fd);
    vec_free(&dump->files);
}
